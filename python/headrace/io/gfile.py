"""Files and directories, on any file system that headrace knows."""

from headrace._framework import unsupported as _unsupported
from headrace._io.files import GFile
from headrace._io.paths import (
    copy,
    exists,
    glob,
    isdir,
    join,
    listdir,
    makedirs,
    mkdir,
    remove,
    rename,
    rmtree,
    stat,
    walk,
)

__getattr__ = _unsupported.module_getattr(__name__)
