"""kohlab against other samplers: `python -m benchmarks.peers --help`."""
