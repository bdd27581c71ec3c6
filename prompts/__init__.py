"""The plain prompt templates."""
