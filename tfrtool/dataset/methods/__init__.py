"""Dataset's methods, by subject. Each checks its arguments and adds one step."""
