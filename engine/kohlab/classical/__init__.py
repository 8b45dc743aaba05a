"""The methods that minimise a distance: χ², the L2 projection and the KO estimate."""

from kohlab.classical.methods import estimate

__all__ = ["estimate"]
