"""Tests and models, as functions of arrays."""
