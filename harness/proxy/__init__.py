"""`listbias proxy`: forwards requests to one upstream, records them, and applies a remedy."""
