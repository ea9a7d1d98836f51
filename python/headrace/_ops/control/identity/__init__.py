"""What makes two Python callbacks the same, in any process. docs/optimizer.md has the rules.

`reach` follows the code that `bytecode` reads, `values` and `data` digest what it holds, `state` leaves out what it
changes itself, and `parts` puts the outcome into words.
"""

from __future__ import annotations

from typing import Any

from headrace._ops.control.identity import parts


class Identity:
    """UserCode of kernels/data/hash_utils.h. It is taken once, here, and a pickled copy keeps it.

    `value` is (kind, function, *settings), or ((kind, function or source), *settings), or a method of a source.
    """

    def __init__(self, value: Any) -> None:
        self._value = value
        match value:
            case ((str(kind), subject), *settings) | (str(kind), subject, *settings):
                pass
            case _:
                kind, subject, settings = "", value, []
        try:
            self.parts, self.doubt = parts.describe(kind, subject, settings)
        except Exception as error:  # A pipeline must work whatever its functions hold.
            self.parts, self.doubt = [], f"looking at it raised {error!a:.200}"

    def of_format_1(self) -> bytes | None:
        from headrace._ops.control.identity import format_1

        return format_1.identity_of(self._value)
