"""Recorded request bodies of Chat Completions, Responses and Messages, as cases."""
