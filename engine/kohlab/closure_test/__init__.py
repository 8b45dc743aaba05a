"""The closure test: whether fits of the simulator's own output find the truth."""
