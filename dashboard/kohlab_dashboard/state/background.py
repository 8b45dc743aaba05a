"""Slow work happens off the server's loop, and its result comes back under the page's lock."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any

import panel as pn
from bokeh.document import Document

from kohlab.errors import FitError, InputError

__all__ = ["Background"]

_log = logging.getLogger(__name__)
_threads = ThreadPoolExecutor(8, "kohlab")

Done = Callable[[Any], None]
Failed = Callable[[InputError], None]


class Background:
    """Without a served document, as in a test, everything happens at once."""

    def __init__(self, document: Document | None) -> None:
        self._document = document if document and document.session_context else None
        self._drawn = False
        self._deferred: list[Callable[[], None]] = []
        if self._document:
            pn.state.onload(self._catch_up)

    @property
    def served(self) -> bool:
        return self._document is not None

    @property
    def unseen(self) -> bool:
        """No browser is connected. The server keeps a closed tab's session for some 20 s."""
        if self._document is None:
            return False
        context: Any = self._document.session_context
        return not context or bool(context.session and not context.session.connection_count)

    def start(self, work: Callable[[], Any]) -> Future[Any]:
        return _threads.submit(work)

    def run(self, work: Callable[[], Any], done: Done, failed: Failed) -> None:
        self.wait(self.start(work), done, failed)

    def wait(self, future: Future[Any], done: Done, failed: Failed) -> None:
        def deliver() -> None:
            if future.cancelled():
                return
            error = future.exception()
            if isinstance(error, CancelledError):  # what it waited for was
                failed(InputError("The settings changed meanwhile. Try again."))
            elif error is None:
                done(future.result())
            elif isinstance(error, InputError):
                failed(error)
            elif isinstance(error, FitError | OSError):
                failed(InputError(str(error)))
            else:
                _log.error("Unexpected failure", exc_info=error)
                failed(InputError(f"kohlab failed unexpectedly ({type(error).__name__}: {error})."))

        if self._document is None:
            deliver()
        else:
            future.add_done_callback(lambda _: self.later(0, deliver))

    def later(self, seconds: float, call: Callable[[], None]) -> None:
        document = self._document

        def once_drawn() -> None:
            # Panel loses what changes between sending a page and hearing that it is drawn.
            if self._drawn or self.unseen:
                call()
            else:
                self._deferred.append(call)

        if document is None:
            call()
        elif document.session_context is None:
            pass  # the tab was closed in the meantime
        elif seconds:
            document.add_timeout_callback(once_drawn, int(1000 * seconds))
        else:
            document.add_next_tick_callback(once_drawn)

    def _catch_up(self) -> None:
        self._drawn, deferred, self._deferred = True, self._deferred, []
        for call in deferred:
            self.later(0, call)
