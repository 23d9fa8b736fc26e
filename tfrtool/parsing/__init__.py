"""Payloads and a schema to arrays."""
