"""All of the audit's logic, with no Prefect: files become Parquet, and Parquet becomes one result."""
