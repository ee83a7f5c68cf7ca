"""What lets threads share an object, and end each other's calls."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Concatenate, Generic, ParamSpec, Self, TypeVar

from ingot import _core

Handle = TypeVar("Handle")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


class Pool(Generic[Handle]):
    """Gives each call a handle of its own, since one thread at a time may use each.

    No call waits for another, so none can deadlock, not even in the child of a fork.
    """

    def __init__(
        self,
        make: Callable[[], Handle],
        guard: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self._make, self._guard = make, guard
        self._idle = [make()]

    def call(
        self,
        method: Callable[Concatenate[Handle, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        with self._guard():
            handle = self._take()
            try:
                return method(handle, *arguments, **keywords)
            finally:
                self._idle.append(handle)

    def _take(self) -> Handle:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        return self._make()


class Canceller:
    """Once `cancel` is called, from any thread, calls inside `with canceller:` raise `Cancelled`.

    Blocks may nest. One follows its context, as into `asyncio.to_thread`.
    """

    def __init__(self) -> None:
        self._flag = _core.Canceller()

    def cancel(self) -> None:
        """It stays cancelled until it is reset."""
        self._flag.cancel()

    def reset(self) -> None:
        self._flag.reset()

    @property
    def cancelled(self) -> bool:
        return self._flag.cancelled()

    def __enter__(self) -> Self:
        _core.watched_cancellers.set((*_core.watched_cancellers.get(), self._flag))
        return self

    def __exit__(self, *_exception: object) -> None:
        # A generator that yields inside its block may leave it out of order.
        watched = list(_core.watched_cancellers.get())
        if self._flag in watched:
            watched.remove(self._flag)
        _core.watched_cancellers.set(tuple(watched))
