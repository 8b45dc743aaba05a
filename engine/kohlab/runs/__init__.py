"""The run folder: the only channel between a fit and whoever watches it."""
