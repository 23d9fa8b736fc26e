"""The cores that threads may use, and what tasks in other processes need, on Dask too."""
