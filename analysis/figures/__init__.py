"""Figures draw computed tables and compute nothing."""
