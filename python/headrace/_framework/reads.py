"""Values that can change, such as variables and weights, which traced functions have made constants of.

A pipeline's output may not depend on when a thread looks at a variable, so it keeps the value that it was traced with.
It refuses to run once that is out of date. The tensor that holds a dataset carries the reads of all its functions.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Mapping

from headrace._framework import context, errors


@dataclasses.dataclass(frozen=True)
class Read:
    what: str
    where: str
    is_current: Callable[[], bool]


Reads = Mapping[Hashable, Read]


def note(key: Hashable, what: str, is_current: Callable[[], bool]) -> Read:
    """Tells the function that is being traced. Of reads with one `key`, it keeps and returns the first."""
    trace = context.current_trace()
    assert trace is not None
    noted: dict[Hashable, Read] = trace.reads
    if key not in noted:
        frame = context.users_frame()
        noted[key] = Read(what, f"{frame.f_code.co_filename}:{frame.f_lineno}", is_current)
    return noted[key]


def check(reads: Reads) -> None:
    for read in reads.values():
        if not read.is_current():
            raise errors.FailedPreconditionError(
                None,
                None,
                f"{read.what} has changed since a function of this dataset read it, at {read.where}. A pipeline keeps "
                "the values that it was built with. Build it again after the change, or read the value within "
                "tf.numpy_function.",
            )
