"""`hf/`: open models in this process."""
