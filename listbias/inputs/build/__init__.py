"""Pools, cases and trials, from rows and a field map."""
