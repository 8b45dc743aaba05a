"""The fireball example."""
