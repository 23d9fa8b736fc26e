"""What a schema is, and its forms: inline, JSON, TOML, TFDV's and TFDS's."""
