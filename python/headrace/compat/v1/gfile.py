"""`io.gfile` as TensorFlow 1 spelled it."""

from headrace._compat.spelling import respelled as _respelled
from headrace._framework import unsupported as _unsupported
from headrace.io import gfile as _gfile

GFile = FastGFile = Open = _gfile.GFile
Copy = _respelled(_gfile.copy, "oldpath newpath overwrite", oldpath="src", newpath="dst")
DeleteRecursively = _respelled(_gfile.rmtree, "dirname", dirname="path")
Exists = _respelled(_gfile.exists, "filename", filename="path")
Glob = _respelled(_gfile.glob, "filename", filename="pattern")
IsDirectory = _respelled(_gfile.isdir, "dirname", dirname="path")
ListDirectory = _respelled(_gfile.listdir, "dirname", dirname="path")
MakeDirs = _respelled(_gfile.makedirs, "dirname", dirname="path")
MkDir = _respelled(_gfile.mkdir, "dirname", dirname="path")
Remove = _respelled(_gfile.remove, "filename", filename="path")
Rename = _respelled(_gfile.rename, "oldname newname overwrite", oldname="src", newname="dst")
Stat = _respelled(_gfile.stat, "filename", filename="path")
Walk = _respelled(_gfile.walk, "top in_order", in_order="topdown")

_unsupported.explain_missing_names(__name__)
