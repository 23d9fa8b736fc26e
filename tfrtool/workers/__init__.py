"""Tasks in other processes: which may run there, how they stop, and what Dask needs."""
