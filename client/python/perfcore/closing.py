from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TypeVar

T = TypeVar("T")


class Closing(ABC):
    """Closes itself at the end of a `with`."""

    @abstractmethod
    def close(self) -> None:
        """It may be called more than once."""

    def __enter__(self: T) -> T:  # noqa: PYI019, since Self needs Python 3.11
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
