"""The beta-decay example."""
