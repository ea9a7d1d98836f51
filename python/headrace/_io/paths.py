"""Operations on local paths and on URLs."""

from __future__ import annotations

import contextlib
import errno
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

from headrace import _core
from headrace._framework import errors
from headrace._framework.tensor import Tensor

_ERRORS = {
    errno.ENOENT: errors.NotFoundError,
    errno.EEXIST: errors.AlreadyExistsError,
    errno.EACCES: errors.PermissionDeniedError,
    errno.EPERM: errors.PermissionDeniedError,
    errno.EROFS: errors.PermissionDeniedError,
    errno.ENOSPC: errors.ResourceExhaustedError,
    errno.EISDIR: errors.FailedPreconditionError,
    errno.ENOTDIR: errors.FailedPreconditionError,
    errno.ENOTEMPTY: errors.FailedPreconditionError,
}
_COPY_BYTES = 8 << 20


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


def encoded(path: Any) -> bytes:
    """The bytes of a path that is text, bytes, path-like or a tensor."""
    name: bytes = os.fsencode(path.numpy() if isinstance(path, Tensor) else path)
    if b"\0" in name:
        raise errors.InvalidArgumentError(None, None, f"A path cannot have a NUL in it: {name!r}")
    return name


def decoded(path: Any) -> str:
    return os.fsdecode(encoded(path))


def is_remote(path: Any) -> bool:
    """Whether a path is a URL, with a scheme other than file://."""
    return re.match(r"(?!file://)[\w+:-]+://", decoded(path), re.ASCII) is not None


def _remote() -> ModuleType:
    # Importing asyncio would slow every program's start.
    from headrace._io import remote

    return remote


@contextlib.contextmanager
def local(path: Any, action: str) -> Iterator[str]:
    """Gives the operating system's name for a path, and raises its errors as those of `tf.errors`."""
    name = decoded(path).removeprefix("file://")
    if is_remote(path):
        raise errors.UnimplementedError(None, None, f"Only a local path can be {action}, not {name}")
    try:
        yield name
    except OSError as error:
        raise _ERRORS.get(error.errno or 0, errors.UnknownError)(None, None, f"{name}: {error.strerror}") from None


def stat(path: Any) -> FileStatistics:
    """The size of a file, the time of its last change, and whether it is a directory."""
    return FileStatistics(*_core.stat(encoded(path)))


def _stat_or_none(path: Any) -> FileStatistics | None:
    try:
        return stat(path)
    except errors.NotFoundError:
        return None


def exists(path: Any) -> bool:
    """Whether there is a file or directory at `path`."""
    return _stat_or_none(path) is not None


def isdir(path: Any) -> bool:
    """Whether there is a directory at `path`."""
    found = _stat_or_none(path)
    return found is not None and found.is_directory


def check_reachable(path: Any) -> None:
    """Fails if nothing can exist at `path`, as in a bucket that is missing."""
    if is_remote(path):
        _remote().check_reachable(encoded(path))


def entries(path: Any) -> list[tuple[str, bool]]:
    """The sorted names in a directory, each with whether it is a directory's. Links are followed."""
    try:
        names = _core.list_directory(encoded(path))
    except errors.NotFoundError:
        names = []
    # A store may list a file, or a folder that is not there, as an empty one.
    if not names and not isdir(path):
        check_reachable(path)
        raise errors.NotFoundError(None, None, f"There is no directory {decoded(path)}")
    return sorted((os.fsdecode(name.removesuffix(b"/")), name.endswith(b"/")) for name in names)


def listdir(path: Any) -> list[str]:
    """The sorted names in a directory."""
    return list(dict(entries(path)))


def glob(pattern: Any) -> list[str]:
    """The paths that match a pattern, sorted, or those for each of several patterns in turn."""
    patterns = [pattern] if isinstance(pattern, (str, bytes, os.PathLike)) else pattern
    return [os.fsdecode(path) for each in patterns for path in _core.match_files(encoded(each))]


def data_files(names: Iterable[Any], suffixes: Iterable[str] = ()) -> list[str]:
    """The files that names, patterns and folders stand for, in turn. `suffixes` choose among the files of a folder."""
    found = _core.find_data_files(list(map(encoded, names)), list(map(os.fsencode, suffixes)))
    return list(map(os.fsdecode, found))


def join(path: Any, *paths: Any) -> str:
    """Joins the parts of a path, which may have a scheme. In "zip://a::b.zip" they go within the archive."""
    rest = posixpath.join("", *map(decoded, paths))
    if paths and is_remote(path) and not rest.startswith("/"):
        return os.fsdecode(_core.path_below(encoded(path), encoded(rest)))
    return posixpath.join(decoded(path), *map(decoded, paths))


def walk(
    top: Any, topdown: bool = True, onerror: Callable[[errors.OpError], Any] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yields each directory under `top`, with the names of its directories and files, like `os.walk`."""
    top = decoded(top)
    try:
        names = entries(top)
    except errors.NotFoundError as error:
        if onerror is not None:
            onerror(error)
        return
    folders = [name for name, is_folder in names if is_folder]
    files = [name for name, is_folder in names if not is_folder]
    if topdown:
        yield top, folders, files
    for folder in folders:
        yield from walk(join(top, folder), topdown, onerror)
    if not topdown:
        yield top, folders, files


def mkdir(path: Any) -> None:
    """Creates a directory unless it exists. Its parent must."""
    if is_remote(path):
        makedirs(path)
        return
    with local(path, "created") as name:
        if not os.path.isdir(name):
            os.mkdir(name)


def makedirs(path: Any) -> None:
    """Creates a directory and those that lead to it, unless they exist."""
    if is_remote(path):
        _remote().make_directories(encoded(path))
        return
    with local(path, "created") as name:
        os.makedirs(name or os.curdir, exist_ok=True)


def remove(path: Any) -> None:
    """Deletes a file."""
    if is_remote(path):
        _remote().remove(encoded(path))
        return
    with local(path, "removed") as name:
        os.remove(name)


def rmtree(path: Any) -> None:
    """Deletes a file, or a directory with all that is in it."""
    import shutil

    if not is_remote(path):
        with local(path, "removed") as name:
            if os.path.isdir(name) and not os.path.islink(name):
                shutil.rmtree(name)
            else:
                os.remove(name)
    elif isdir(path):
        # fsspec's own takes names for patterns, and would remove a bucket too.
        for name in listdir(path):
            rmtree(join(path, name))
        _remote().remove_empty_directory(encoded(path))
    else:
        remove(path)


def _check_target(path: Any, overwrite: bool) -> None:
    if not overwrite and exists(path):
        raise errors.AlreadyExistsError(None, None, f"{decoded(path)} exists; pass overwrite=True to replace it")


def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Moves a file or directory. To or from a URL, that copies each file and then removes it."""
    _check_target(dst, overwrite)
    if not is_remote(src) and not is_remote(dst):
        with local(dst, "renamed") as target, local(src, "renamed") as source:
            os.replace(source, target)
    elif join(dst, "").startswith(join(src, "")):
        raise errors.InvalidArgumentError(None, None, f"Cannot move {decoded(src)} into itself")
    else:
        _copy_tree(src, dst)
        rmtree(src)


def _copy_tree(src: Any, dst: Any) -> None:
    if not isdir(src):
        copy(src, dst, overwrite=True)
        return
    makedirs(dst)
    for name in listdir(src):
        _copy_tree(join(src, name), join(dst, name))


def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Copies the contents of a file."""
    _check_target(dst, overwrite)
    source = _core.open_for_reading(encoded(src))
    # Opening the target would empty the source.
    with contextlib.suppress(OSError):
        if os.path.samefile(*(decoded(path).removeprefix("file://") for path in (src, dst))):
            return
    target = _core.open_for_writing(encoded(dst))
    offset = 0
    while chunk := source.read(offset, _COPY_BYTES):
        target.append(chunk)
        offset += len(chunk)
    target.close()
