"""`kubectl viru`."""
