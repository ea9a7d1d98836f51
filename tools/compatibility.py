#!/usr/bin/env python3
"""Writes docs/compatibility.md. Run it with a Python that can import headrace.

The supported names are read from the package, the reasons for the missing ones from
headrace/_framework/omissions.py, and the deliberate differences from tools/differences.md.
"""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import headrace as tf
import headrace.text  # noqa: F401  (It loads on first use, and is listed once it has.)
from headrace._framework import omissions
from headrace._framework.unsupported import Placeholder

ROOT = Path(__file__).absolute().parent.parent
PAGE = ROOT / "docs/compatibility.md"

TEMPLATE = """\
<!-- Written by tools/compatibility.py. Edit tools/differences.md or the code, and run that. -->

# Compatibility with TensorFlow

Run a script with [`headrace exec`](stand_in.md), or change `import tensorflow as tf` to `import headrace as tf`.
Functions keep TensorFlow's spellings, argument names and defaults, and give its values; the reference is TensorFlow
2.22. Two differences matter most: **a seed gives stateful ops other random numbers**, and **text readers drop a byte
order mark and one final blank line**.

- [Deliberate differences](#deliberate-differences)
- [Unsupported names](#unsupported-names)
- [Supported names](#supported-names)

The package has type annotations, so mypy reports most of the unsupported names in a file without running it. It does
not check the names of `compat.v1`, `compat.v2` and `raw_ops`.

## Deliberate differences

{differences}
## Unsupported names

Asking for a missing name raises an `AttributeError` with the reason below. A `*` stands for those names of a module
that are not listed as [supported](#supported-names). A reason holds under `compat.v1` and `compat.v2` too.

| Under `tf.` | Reason, and the way out |
|---|---|
{unsupported}

Some classes exist only as names, so that libraries which mention them can be imported. They serve in annotations, in
`isinstance` and as bases, and making an instance raises an error with the reason above:

{only_names}

## Supported names

{supported}

### TensorFlow 1

`compat.v2` has the names above. `compat.v1` has them too, with TensorFlow 1's argument orders and resize sampling, and
adds the following. Both load when they are first used, and both can be imported.

{version_1}
"""


def public(owner: Any) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in dir(owner) if not name.startswith("_") and hasattr(owner, name)}


def modules(module: ModuleType) -> Iterator[ModuleType]:
    """The module and those below it, except the versions of `compat`."""
    yield module
    for name, value in public(module).items():
        if inspect.ismodule(value) and value.__name__ == f"{module.__name__}.{name}" and name not in ("v1", "v2"):
            yield from modules(value)


def is_only_a_name(value: Any) -> bool:
    return inspect.isclass(value) and issubclass(value, Placeholder)


def members(owner: Any) -> set[str]:
    return {name for name, value in public(owner).items() if not inspect.ismodule(value) and not is_only_a_name(value)}


def only_names() -> str:
    found = (public(module).values() for module in (*modules(tf), *modules(tf.compat.v1)))
    names = sorted({value._spelling for values in found for value in values if is_only_a_name(value)})
    return textwrap.fill(", ".join(f"`{name}`" for name in names) + ".", 120)


def entry(title: str, names: Iterable[str]) -> str:
    text = f"**`{title.replace('headrace', 'tf', 1)}`**: {' '.join(sorted(names, key=lambda n: (n.lower(), n)))}"
    return textwrap.fill(text, 120, break_long_words=False)


def supported() -> Iterator[str]:
    yield entry("tf.data.Dataset", members(tf.data.Dataset))
    yield entry("tf.RaggedTensor", members(tf.RaggedTensor))
    for module in modules(tf):
        if names := members(module):
            yield entry(module.__name__, names)


def version_1() -> Iterator[str]:
    for module in modules(tf.compat.v1):
        name = module.__name__.removeprefix(tf.compat.v1.__name__).lstrip(".")
        present = getattr(tf, name, None) if name else tf
        if added := members(module) - members(present):
            yield entry(module.__name__, added)


def unsupported() -> Iterator[str]:
    for patterns, reason in omissions.REASONS:
        names = ", ".join(f"`{pattern}`" for pattern in patterns.split())
        advice = re.sub(r"(\b(tf|dataset)(\.\w+)+(\(\w*\)(\.\w+)?)*|\\p{\w+})", r"`\1`", reason)
        yield f"| {names} | {advice} |"


def page() -> str:
    return TEMPLATE.format(
        differences=(ROOT / "tools/differences.md").read_text(encoding="utf-8"),
        unsupported="\n".join(unsupported()),
        only_names=only_names(),
        supported="\n\n".join(supported()),
        version_1="\n\n".join(version_1()),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
