#!/usr/bin/env python3
"""Writes docs/reference.md from docstrings, and docs/cpp_reference.md from the headers in cc/.

Run it with a Python that can import headrace. The examples on the first page are run by the integration tests.
"""

from __future__ import annotations

import inspect
import operator
import re
import textwrap
from pathlib import Path

import headrace as tf

ROOT = Path(__file__).absolute().parent.parent

PYTHON_INTRODUCTION = """\
<!-- Written by tools/reference.py. Edit the docstrings, and run that. -->

# Python reference

These are the names that headrace has and TensorFlow lacks. The rest follow TensorFlow's documentation, with
[some differences](compatibility.md). The examples start with `import headrace as tf`.
"""

CPP_INTRODUCTION = """\
<!-- Written by tools/reference.py. Edit the headers, and run that. -->

# C++ reference

These are the public declarations of `cc/`, in the namespace `headrace::data`. The [guide](cpp.md) has examples, and
[`raw_ops.h`](../cc/raw_ops.h) lists the ops.
"""

# By section: a prefix, and the names under it.
NAMES = {
    "Standing in": {"": "stand_in"},
    "Sources": {
        "data.": "ImageFolderDataset ImageFolderDataset.split WebDataset ParquetDataset ArrowDataset JsonLinesDataset "
        "TokenDataset Dataset.from_arrow Dataset.from_indexable"
    },
    "Stages": {"data.Dataset.": "global_shuffle mix pack batch_by_size map_in_processes for_rank distribute"},
    "Trainers": {"data.Dataset.": "as_jax_iterator as_torch_iterator as_torch_dataset as_keras_dataset"},
    "Checkpoints and reports": {"data.NumpyIterator.": "save restore report tuned_values", "data.Dataset.": "explain"},
    "Text, JSON and sound": {
        "text.": "Tokenizer Tokenizer.tokenize Tokenizer.detokenize Tokenizer.token_to_id Tokenizer.tokenize_chat",
        "": "io.parse_json audio.decode audio.resample",
    },
    "Graphs and limits": {
        "data.experimental.": "to_graph_def from_graph_def optimize_graph_def auto_shard",
        "config.": "get_limits set_limits",
    },
}
HEADERS = ["dataset", "value", "fn", "lambda", "ops", "control_flow", "ragged", "record_writer"]


def python_entry(name: str) -> str:
    value = operator.attrgetter(name)(tf)
    plain = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    call = textwrap.fill(f"{name.split('.')[-1]}{inspect.Signature(plain)}", 112, subsequent_indent="    ")
    text, _, example = (inspect.getdoc(value) or "").partition("\n\nExample:\n")
    text = re.sub(r"(?m)^(Args|Raises):$", r"\1:\n", text)
    text = re.sub(r"(?m)^    (\w+): ", r"- `\1`: ", text).replace("\n        ", "\n  ").replace("<class>", "*class*")
    code = f"\n```python\n{textwrap.dedent(example)}\n```\n" if example else ""
    return f"\n### tf.{name}\n\n{textwrap.indent(call, '    ')}\n\n{text}\n{code}"


def python_page() -> str:
    page = PYTHON_INTRODUCTION
    for section, groups in NAMES.items():
        page += f"\n## {section}\n"
        page += "".join(python_entry(prefix + name) for prefix, names in groups.items() for name in names.split())
    return page


def cpp_entry(name: str) -> str:
    header = (ROOT / f"cc/{name}.h").read_text(encoding="utf-8")
    comment = header.partition("#ifndef")[0]
    body = header.partition("namespace headrace::data {\n")[2].rpartition("}  // namespace")[0]
    body = re.sub(r"(?ms)^\n private:\n.*?^};", "};", body)
    body = re.sub(r"(?m)^ *// NOLINT.*\n|  // NOLINT.*", "", body)
    return f"\n## cc/{name}.h\n\n```cpp\n{comment}{body.strip()}\n```\n"


def pages() -> dict[Path, str]:
    return {
        ROOT / "docs/reference.md": python_page(),
        ROOT / "docs/cpp_reference.md": CPP_INTRODUCTION + "".join(map(cpp_entry, HEADERS)),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
