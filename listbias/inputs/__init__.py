"""Users' files: text, rows, lists, cases and logs."""
