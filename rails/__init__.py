"""The RAIL specs."""
