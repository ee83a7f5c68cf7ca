"""Turns a call that reports through a callback into an iterator."""

import atexit
import contextvars
import os
import queue
import threading
from collections.abc import Callable, Generator
from typing import Generic, TypeVar

from ingot._errors import Error
from ingot._threads import Canceller

Item = TypeVar("Item")

ITEMS_AHEAD = 16  # of the reader, after which the work waits


class Relay(Generic[Item]):
    """Runs `work` on a thread of its own, which lives no longer than the iteration."""

    def __init__(self, work: Callable[[Callable[[Item], None]], object]) -> None:
        self._work = work
        # An item comes in a tuple. The work ends with its exception, or with None.
        self._messages: queue.SimpleQueue[tuple[Item] | BaseException | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(ITEMS_AHEAD)
        self._canceller = Canceller()

    def items(self) -> Generator[Item, None, None]:
        process = os.getpid()
        # With the context, the work watches the reader's cancellers too.
        context = contextvars.copy_context()
        worker = threading.Thread(target=context.run, args=[self._run], name="ingot", daemon=True)
        try:
            running.add(self._stop)
            worker.start()
            while isinstance(message := self._messages.get(), tuple):
                self._room.release()
                yield message[0]
                if os.getpid() != process:
                    raise Error("a stream cannot go on in the child of a fork")
            if message is not None:
                raise message
        finally:
            message = None  # an exception's traceback holds this frame
            if self._stop in running:
                self._stop()
                running.discard(self._stop)
                # The garbage collector may close an iterator on any thread.
                if worker.is_alive() and worker is not threading.current_thread():
                    worker.join()

    def _run(self) -> None:
        try:
            with self._canceller:
                self._work(self._send)
        except BaseException as error:
            self._messages.put(error)
        else:
            self._messages.put(None)

    def _send(self, item: Item) -> None:
        self._room.acquire()
        if self._canceller.cancelled:
            raise GeneratorExit
        self._messages.put((item,))

    def _stop(self) -> None:
        self._canceller.cancel()
        self._room.release()


running: set[Callable[[], None]] = set()
os.register_at_fork(after_in_child=running.clear)


@atexit.register
def stop_all() -> None:
    """The extension waits for every call at exit, after this has run."""
    while running:
        running.pop()()
