"""`tf.train.Checkpoint` and its manager, for iterators. docs/checkpoints.md describes their files."""

from __future__ import annotations

import contextlib
import dataclasses
import posixpath
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Self

from headrace import _core
from headrace._data.iterator import RunningIterator, allowed_changes
from headrace._framework import dtypes, errors
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._io import files, paths

_VERSION = 1
_SUFFIX = ".headrace"
_LIST_NAME = "checkpoints.headrace-list"


def _write(path: str, kind: str, **fields: Any) -> None:
    import json

    if directory := posixpath.dirname(path):
        paths.makedirs(directory)
    text = json.dumps({"format": kind, "version": _VERSION, **fields}, indent=1)
    _core.write_file_atomically(paths.encoded(path), text.encode())


def _read(path: str, kind: str, **types: type) -> dict[str, Any]:
    """What _write stored, which has at least the fields in `types`."""
    import json

    with files.open_for_reading(path) as file:
        text = file.read()
    try:
        stored: dict[str, Any] = json.loads(text)
        if stored["format"] == kind and stored["version"] > _VERSION:
            raise errors.FailedPreconditionError(
                None, None, f"{path} has format version {stored['version']}, and this release reads up to {_VERSION}"
            )
        if stored["format"] == kind and all(isinstance(stored[name], wanted) for name, wanted in types.items()):
            return stored
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    raise errors.DataLossError(None, None, f"{path} is damaged, or is no {kind}")


def _iterators(value: Any, name: str) -> Iterator[tuple[str, RunningIterator]]:
    """The iterators within `value`, each with its path."""
    if isinstance(value, RunningIterator):
        yield name, value
        return
    if isinstance(value, Checkpoint):
        value = value._children
    elif isinstance(value, (list, tuple)):
        value = dict(enumerate(value))
    elif not isinstance(value, Mapping):
        raise ValueError(
            f"A Checkpoint holds iterators, alone or in lists and dicts, but `{name}` is a {type(value).__name__}. "
            "Save a model with its own framework, and iterator.state_dict() along with it."
        )
    for key, child in value.items():
        part = str(key).replace("%", "%25").replace("/", "%2F")
        yield from _iterators(child, f"{name}/{part}" if name else part)


@dataclasses.dataclass
class CheckpointOptions:
    """`allow` and `check_files` are as for an iterator's `restore`.

    The others have no meaning here: there are no devices, and a checkpoint is small enough to write at once.
    """

    experimental_io_device: str | None = None
    experimental_enable_async_checkpoint: bool = False
    enable_async: bool = False
    check_files: bool = dataclasses.field(default=True, kw_only=True)
    allow: Collection[str] = dataclasses.field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        allowed_changes(self.allow)


class RestoreStatus:
    """Which of a file's iterators were restored. The rest are as soon as they are assigned to the Checkpoint."""

    def __init__(
        self, checkpoint: Checkpoint, path: str | None, states: dict[str, Any], options: CheckpointOptions | None
    ) -> None:
        self._children = checkpoint._children
        self._path = path
        self._waiting = states
        self._restored: set[str] = set()
        self._options = options or CheckpointOptions()

    def _restore_new(self) -> None:
        for name, iterator in _iterators(self._children, ""):
            if name not in self._waiting:
                continue
            try:
                options = self._options
                iterator.load_state_dict(self._waiting[name], allow=options.allow, check_files=options.check_files)
            except errors.OpError as error:
                raise type(error)(None, None, f"{self._path}, `{name}`: {error.message}") from None
            except ValueError:
                raise errors.DataLossError(None, None, f"{self._path} is damaged at `{name}`") from None
            del self._waiting[name]
            self._restored.add(name)

    def assert_nontrivial_match(self) -> Self:
        """Raises AssertionError unless some iterator was restored."""
        if not self._restored:
            raise AssertionError(f"Nothing was restored from {self._path}")
        return self

    def assert_existing_objects_matched(self) -> Self:
        """Raises AssertionError unless each of the Checkpoint's iterators was restored."""
        if self._path is None:
            raise AssertionError("No checkpoint was given, so nothing was restored")
        if missing := [name for name, _ in _iterators(self._children, "") if name not in self._restored]:
            raise AssertionError(f"{self._path} holds nothing for {missing}")
        return self

    def assert_consumed(self) -> Self:
        """Also raises it unless each of the file's iterators was."""
        self.assert_existing_objects_matched()
        if self._waiting:
            raise AssertionError(f"No iterator took {sorted(self._waiting)} from {self._path}")
        return self

    def expect_partial(self) -> Self:
        """Has no effect: a partial restore is never warned of."""
        return self


class Checkpoint:
    """Saves and restores the iterators that are its attributes: `Checkpoint(train=iter(dataset))`."""

    def __init__(self, root: Any = None, **iterators: Any) -> None:
        self._children: dict[str, Any] = dict(root._children) if isinstance(root, Checkpoint) else {}
        self._status: RestoreStatus | None = None
        self._saves = 0
        if root is not None and not isinstance(root, Checkpoint):
            iterators["root"] = root
        for name, value in iterators.items():
            self._add(name, value)

    def _add(self, name: str, value: Any) -> None:
        if hasattr(Checkpoint, name):
            raise ValueError(f"`{name}` is the name of a member of Checkpoint")
        for _ in _iterators(value, name):
            pass
        self._children[name] = value
        if self._status is not None:
            self._status._restore_new()

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            self._add(name, value)

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["_children"][name]
        except KeyError:
            raise AttributeError(f"This Checkpoint has no `{name}`") from None

    @property
    def save_counter(self) -> Tensor:
        """How many times save() was called, in this run and in those that it was restored from."""
        return convert_to_tensor(self._saves, dtypes.int64)

    def write(self, file_prefix: Any, options: CheckpointOptions | None = None) -> str:
        """Writes one file whose name starts with `file_prefix`, whole or not at all. Returns the prefix."""
        return self._write(paths.decoded(file_prefix), self._saves)

    def _write(self, prefix: str, saves: int) -> str:
        states = {name: iterator.state_dict() for name, iterator in _iterators(self._children, "")}
        _write(prefix + _SUFFIX, "headrace checkpoint", save_counter=saves, iterators=states)
        self._saves = saves
        return prefix

    def save(self, file_prefix: Any, options: CheckpointOptions | None = None) -> str:
        """Like write(), but numbers the checkpoint and makes it the latest of its directory."""
        path = self._write(f"{paths.decoded(file_prefix)}-{self._saves + 1}", self._saves + 1)
        directory, name = posixpath.split(path)
        _Listing(latest={name: time.time()}).write(directory)
        return path

    def restore(self, save_path: Any, options: CheckpointOptions | None = None) -> RestoreStatus:
        """Puts the iterators where they were saved. None, which is what an empty directory gives, leaves them."""
        if save_path is None:
            return RestoreStatus(self, None, {}, options)
        path = paths.decoded(save_path) + _SUFFIX
        if not paths.exists(path) and paths.exists(path.removesuffix(_SUFFIX) + ".index"):
            raise errors.NotFoundError(None, None, f"There is no {path}, and TensorFlow's checkpoints cannot be read")
        stored = _read(path, "headrace checkpoint", save_counter=int, iterators=dict)
        status = RestoreStatus(self, path, stored["iterators"], options)
        status._restore_new()
        self._status, self._saves = status, stored["save_counter"]
        return status

    read = restore

    def sync(self) -> None:
        """Returns at once, since nothing is written in the background."""


@dataclasses.dataclass
class _Listing:
    """The checkpoints of a directory that are in rotation, from the oldest, with the times of their saving."""

    latest: dict[str, float] = dataclasses.field(default_factory=dict)
    preserved_at: float = dataclasses.field(default_factory=lambda: time.time())

    @staticmethod
    def read(directory: str, name: str = _LIST_NAME) -> _Listing:
        path = posixpath.join(directory, name)
        if not paths.exists(path):
            return _Listing()
        stored = _read(path, "headrace checkpoint list", latest=dict, preserved_at=float)
        # A manager removes the files that are named here.
        if any("/" in name or not isinstance(when, float) for name, when in stored["latest"].items()):
            raise errors.DataLossError(None, None, f"{path} is damaged")
        return _Listing(stored["latest"], stored["preserved_at"])

    def write(self, directory: str) -> None:
        _write(posixpath.join(directory, _LIST_NAME), "headrace checkpoint list", **dataclasses.asdict(self))


def latest_checkpoint(checkpoint_dir: Any, latest_filename: str | None = None) -> str | None:
    """The path that the last save() in a directory returned, or None."""
    directory = paths.decoded(checkpoint_dir)
    names = list(_Listing.read(directory, latest_filename or _LIST_NAME).latest)
    return posixpath.join(directory, names[-1]) if names else None


class CheckpointManager:
    """Saves numbered checkpoints in a directory, and removes all but the latest `max_to_keep`."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: Any,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
        step_counter: None = None,
        checkpoint_interval: None = None,
        init_fn: Callable[[], Any] | None = None,
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(f"max_to_keep must be positive or None, not {max_to_keep}")
        if step_counter is not None or checkpoint_interval is not None:
            raise ValueError("step_counter needs a variable, and there are none. Call save() at the steps you choose")
        if "/" in checkpoint_name:
            raise ValueError(f"checkpoint_name is the start of a file's name, so it cannot be {checkpoint_name!r}")
        self.checkpoint = checkpoint
        self.directory = paths.decoded(directory)
        self._max_to_keep = max_to_keep
        self._keep_every_hours = keep_checkpoint_every_n_hours
        self._name = checkpoint_name
        self._init_fn = init_fn
        self._listing = _Listing.read(self.directory)

    @property
    def checkpoints(self) -> list[str]:
        """From the oldest. Those that were kept for good by their age are left out."""
        return [posixpath.join(self.directory, name) for name in self._listing.latest]

    @property
    def latest_checkpoint(self) -> str | None:
        return self.checkpoints[-1] if self._listing.latest else None

    def save(
        self, checkpoint_number: Any = None, check_interval: bool = True, options: CheckpointOptions | None = None
    ) -> str:
        """Returns the new checkpoint's path. `check_interval` has no meaning without an interval."""
        saves = self.checkpoint._saves + 1
        name = f"{self._name}-{saves if checkpoint_number is None else int(checkpoint_number)}"
        path = self.checkpoint._write(posixpath.join(self.directory, name), saves)
        self._listing.latest.pop(name, None)
        self._listing.latest[name] = time.time()
        expired = self._expire()
        # In this order, a kill never leaves a list that names a removed file.
        self._listing.write(self.directory)
        for old in expired:
            with contextlib.suppress(errors.NotFoundError):
                paths.remove(posixpath.join(self.directory, old + _SUFFIX))
        return path

    def _expire(self) -> list[str]:
        listing, expired = self._listing, []
        for name in list(listing.latest)[: -self._max_to_keep] if self._max_to_keep else []:
            saved_at = listing.latest.pop(name)
            if self._keep_every_hours and saved_at - listing.preserved_at >= 3600 * self._keep_every_hours:
                listing.preserved_at = saved_at
            else:
                expired.append(name)
        return expired

    def restore_or_initialize(self) -> str | None:
        """Restores the latest checkpoint and returns its path, or else calls `init_fn`."""
        if self.latest_checkpoint is not None:
            self.checkpoint.restore(self.latest_checkpoint)
        elif self._init_fn is not None:
            self._init_fn()
        return self.latest_checkpoint

    def sync(self) -> None:
        """Returns at once, since nothing is written in the background."""
