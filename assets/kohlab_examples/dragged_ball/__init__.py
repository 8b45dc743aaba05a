"""The dragged-ball example."""
