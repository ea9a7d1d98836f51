"""Files and directories, on any file system that headrace knows."""

from headrace._framework import unsupported as _unsupported
from headrace._io.files import GFile as GFile
from headrace._io.paths import (
    copy as copy,
    exists as exists,
    glob as glob,
    isdir as isdir,
    join as join,
    listdir as listdir,
    makedirs as makedirs,
    mkdir as mkdir,
    remove as remove,
    rename as rename,
    rmtree as rmtree,
    stat as stat,
    walk as walk,
)

_unsupported.explain_missing_names(__name__)
