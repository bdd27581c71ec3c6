"""Sending a grid's calls: within limits and budget, and saved as they are answered."""
