"""A running digest that keeps count of its work, so that what feeds it can take smaller samples as it goes."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Any

from headrace._ops.control.identity import files

# Work is counted in steps of about a microsecond, and never timed, since every process must take the same sample.
STEPS_PER_VALUE = 1 << 15
BYTES_PER_STEP = 512
_STEPS_IN_ALL = 1 << 19
_LEAST_STEPS = 16


class Unidentifiable(Exception):
    """Its text completes the sentence "The global x holds ..."."""


class Budget:
    def __init__(self) -> None:
        self.spent = 0

    def spend(self, steps: int) -> None:
        self.spent += steps

    def allow(self, steps: int) -> int:
        """How many of these steps a value may take."""
        if self.spent > 2 * _STEPS_IN_ALL:
            raise Unidentifiable("more objects than can be looked at")
        return max(_LEAST_STEPS, min(steps, (_STEPS_IN_ALL - self.spent) // 4))


def windows(size: int, allowed: int, count: int = 256) -> Iterator[slice]:
    """Covers range(size) if that is allowed, and otherwise about `allowed` of it, evenly and with both ends."""
    if size <= max(allowed, 2):
        width = max(size // count, 4096)
        yield from (slice(start, min(start + width, size)) for start in range(0, size, width))
        return
    count = max(2, min(count, allowed))
    width = max(1, allowed // count)
    starts = ((size - width) * index // (count - 1) for index in range(count))
    yield from (slice(start, start + width) for start in starts)


class Digest:
    """Of one value. Paths are kept aside, since their folder may change while their names within it may not."""

    def __init__(self, budget: Budget, known_files: files.Files) -> None:
        self.budget, self.files = budget, known_files
        self.paths: list[str] = []
        self.file_times: list[int] = []
        self._has_files = False
        self._hash = hashlib.sha256()

    def text(self, *facts: Any) -> None:
        """The repr of each must be the same in every process."""
        self._hash.update(ascii(facts).encode())
        self.budget.spend(1)

    def raw(self, data: Any) -> None:
        self._hash.update(data)
        self.budget.spend(1 + len(data) // BYTES_PER_STEP)

    def path(self, path: str) -> None:
        self.text("path")
        self.paths.append(path)

    def contents(self, contents: files.Contents) -> None:
        self.text(contents.size, contents.digest)
        self.budget.spend(contents.bytes_read // BYTES_PER_STEP)
        if contents.time is not None:
            self.file_times.append(contents.time)

    def file(self, path: str) -> None:
        self._has_files = self._has_files or not self.paths
        self.path(path)
        self.contents(self.files.read(path))

    def finish(self) -> tuple[str, str | None]:
        """The digest, and the folder of its paths if it has any."""
        folder = None
        if self.paths:
            folder, names = files.split_folder(self.paths, self._has_files)
            self._hash.update(names)
        return self._hash.hexdigest()[:16], folder
