"""The two kinds of failure that users are told about without a traceback."""

from dataclasses import dataclass

__all__ = ["Complaint", "FitError", "InputError"]


@dataclass(frozen=True)
class Complaint:
    """One thing wrong with the input.

    `key` is the path of the setting at fault in the problem file, such as
    `("observables", "y", "error")`, so that a page can show the message beside it.
    """

    message: str
    key: tuple[str, ...] = ()


class InputError(ValueError):
    """Input that the user must correct. It lists everything found wrong."""

    def __init__(self, *complaints: Complaint | str) -> None:
        self.complaints = [Complaint(c) if isinstance(c, str) else c for c in complaints]
        super().__init__(*self.complaints)

    def __str__(self) -> str:
        return "\n".join(complaint.message for complaint in self.complaints)


class FitError(RuntimeError):
    """A fit that cannot go on, for a reason that the message explains."""
