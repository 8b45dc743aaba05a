"""kohlab against NumPyro, PyMC with nutpie, and surmise: `python -m benchmarks.peers --help`."""
