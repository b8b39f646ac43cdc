"""Immutable Parquet files, and one manifest that names those in force."""
