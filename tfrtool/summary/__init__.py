"""The engine of `inspect`: statistics of a dataset. Start at `summarize.py`."""
