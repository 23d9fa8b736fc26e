"""Writers of records' values: JSON Lines, CSV, npz, Parquet, tables and image files."""
