"""The program of a worker process: call what arrives on standard input, and send back the reply."""

import os
import pickle
import pkgutil
import sys
import threading
import traceback
from queue import SimpleQueue
from typing import Any, BinaryIO

from kohlab.errors import FitError, InputError

Call = tuple[str, tuple[Any, ...]]


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # On Windows, a library that looks at standard input waits for the thread that reads it.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever a library prints must not land among the replies
    calls: SimpleQueue[Call] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
    while True:
        replies.write(_reply(*calls.get()))
        replies.flush()


def _listen(requests: BinaryIO, calls: SimpleQueue[Call]) -> None:
    # However the server ends, the system closes its end of this pipe, even in mid-fit.
    try:
        while True:
            calls.put(pickle.load(requests))
    finally:
        os._exit(0)


def _reply(function: str, arguments: tuple[Any, ...]) -> bytes:
    try:
        return pickle.dumps((pkgutil.resolve_name(function)(*arguments), None))
    except (InputError, FitError) as error:
        return pickle.dumps((None, error))
    except Exception as error:
        traceback.print_exc(file=sys.stderr)
        # Sent as text, since unpickling one of TensorFlow's errors would import it in the server.
        return pickle.dumps((None, FitError(f"{type(error).__name__}: {error}")))


if __name__ == "__main__":
    main()
