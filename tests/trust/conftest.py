"""The fixtures of the end-to-end tests serve here too."""

from ..e2e.conftest import graphs, jobs, tiny_copy  # noqa: F401
