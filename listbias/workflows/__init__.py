"""What joins collecting and analysing: run, audit, fix and select."""
