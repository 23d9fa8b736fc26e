"""Choosing records and features: --range, --where, --sample, --keep, --drop and keys."""
