"""Users' files, in three steps: `read` to rows, `guess` a field map, `build` from both."""
