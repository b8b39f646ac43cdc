"""Reads evidence files into the store, each byte once."""
