"""One job a module: plain functions that return plain results."""
