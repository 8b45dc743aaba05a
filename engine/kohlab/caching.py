"""Objects with cached properties that a server's threads share."""

__all__ = ["Caching"]


class Caching:
    def __getstate__(self) -> dict[str, object]:
        """A copy, since one thread may fill a property while another sends this to a worker."""
        return vars(self).copy()
