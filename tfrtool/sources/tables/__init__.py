"""Tables and arrays as Example payloads: CSV, TSV, JSON, .npy, .npz and Parquet."""
