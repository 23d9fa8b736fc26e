"""The ways to turn a bytes value into an array. `table.py` lists them."""
