"""Collects: an experiment becomes trials, calls and Parquet."""
