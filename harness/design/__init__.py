"""What to ask: experiments, their grids of cells, and the lists and orders of each trial."""
