"""Something that a worker is asked, and asked again only when its subject changes."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from kohlab.errors import InputError
from kohlab_dashboard.state.background import Background

__all__ = ["Question"]


class Question:
    def __init__(self, background: Background, answered: Callable[[], None]) -> None:
        self._background, self._answered = background, answered
        self._subject: Any = None
        self.pending: Future[Any] | None = None
        self.answer: Any = None
        self.error: InputError | None = None

    @property
    def fault(self) -> str | None:
        return str(self.error) if self.error else None

    def about(self, subject: Any, ask: Callable[[], Future[Any]]) -> None:
        if subject == self._subject:
            return
        if self.pending:
            self.pending.cancel()
        self._subject, self.answer, self.error = subject, None, None
        self.pending = pending = ask()

        def settle(answer: Any, error: InputError | None) -> None:
            if pending is self.pending:
                self.answer, self.error = answer, error
                self._answered()

        self._background.wait(
            pending, lambda answer: settle(answer, None), lambda error: settle(None, error)
        )
