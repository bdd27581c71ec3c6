"""Computes: Parquet becomes tables, figures and a report."""
