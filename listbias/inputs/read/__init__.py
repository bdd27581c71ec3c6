"""A file as rows, whatever its format."""
