"""The mock endpoint: both APIs on loopback, from a recording or a simulated chooser."""
