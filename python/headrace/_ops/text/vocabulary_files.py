"""Finding a tokenizer's file: by its path or address, in a folder, or on the Hugging Face Hub."""

from __future__ import annotations

import os
import re
from typing import Any

from headrace._framework import extras
from headrace._io import files, paths

# What a model's folder calls it, with the preferred name first.
_NAMES = "tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model"


def _is_hub_name(source: Any) -> bool:
    """A mistyped path should fail here, and not be sent to the Hub."""
    if not isinstance(source, str) or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        return False
    return not source.endswith((".json", ".model")) and not os.path.exists(source)


def _download(name: str, revision: str | None) -> str:
    hub = extras.require("huggingface_hub", "tokenizers", f"{name!r} is no file, and a name on the Hub")
    errors = extras.require("huggingface_hub.utils", "tokenizers", "A name on the Hub")
    for file in _NAMES:
        try:
            return str(hub.hf_hub_download(name, file, revision=revision))
        except errors.LocalEntryNotFoundError as error:
            # Without the Hub's word that this file is absent, the next could be another vocabulary.
            if hub.try_to_load_from_cache(name, file, revision=revision) is None:
                cause = " ".join(str(error.__cause__ or error).split())
                raise OSError(f"{file} of {name} is not in the Hub's cache, and cannot be fetched: {cause}") from error
        except errors.EntryNotFoundError:
            pass
    raise FileNotFoundError(f"The Hub's repository {name} has none of {', '.join(_NAMES)}")


def read(source: Any, revision: str | None) -> tuple[str, bytes]:
    """The path of the file that `source` means, and its contents."""
    path = os.fsdecode(source)
    if _is_hub_name(source):
        path = _download(path, revision)
    elif revision is not None:
        raise ValueError(f"revision is for a name on the Hub, such as 'owner/model', but {path} is a path")
    elif paths.isdir(path):
        found = next(filter(paths.exists, (paths.join(path, name) for name in _NAMES)), None)
        if found is None:
            raise FileNotFoundError(f"The folder {path} has none of {', '.join(_NAMES)}")
        path = found
    with files.open_for_reading(path) as file:
        return path, file.read()
