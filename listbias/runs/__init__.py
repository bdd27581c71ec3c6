"""The run folder: its manifest, journals, tables, status and migration."""
