"""What Ingot raises."""


class Error(RuntimeError):
    """A call failed. The message names the file, node, text or option. The object still works."""


class Cancelled(Error):
    """A `Canceller` ended the call."""


class OutOfMemory(Error, MemoryError):
    """An allocation failed."""
