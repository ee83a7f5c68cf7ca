"""MPI's ranks, as a group that splits each prompt and its cache."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ingot import _core
from ingot._errors import Error


class Group:
    """Every rank makes one, and then makes the same calls, one at a time, in the same order.

    `communicator` is the address of an MPI_Comm, as mpi4py's `MPI._addressof` gives. By default
    the group is all the job's ranks. If nothing has initialised MPI, this does.
    """

    def __init__(self, communicator: int | None = None) -> None:
        self._group = _core.Group.mpi(communicator or 0)
        self._busy = threading.Lock()
        self.rank, self.size = self._group.rank(), self._group.size()
        self.threads = self._group.threads()  # this rank's share of its host's cores

    @contextmanager
    def _turn(self) -> Iterator[None]:
        # Calls that waited for each other could run in a different order on each rank.
        if not self._busy.acquire(blocking=False):
            raise Error("the group is in another call, or has an unfinished stream")
        try:
            yield
        finally:
            self._busy.release()
