"""Measure, explain and remove the bias of an LLM that picks from a list."""
