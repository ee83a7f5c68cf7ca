"""What the text jobs share."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

TokenIds: TypeAlias = Sequence[int] | NDArray[Any]

logger = logging.getLogger("ingot")


def each_text(texts: str | Iterable[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)


def id_list(ids: TokenIds) -> Sequence[int]:
    return ids.tolist() if hasattr(ids, "tolist") else ids


def report_cut(cut: int, count: int) -> None:
    if cut > 0:
        logger.warning("%d of %d texts were cut to the greatest length", cut, count)
