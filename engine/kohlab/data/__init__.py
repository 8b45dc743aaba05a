"""From the tables of a problem to checked arrays."""
