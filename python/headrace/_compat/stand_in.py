"""Answers to `import tensorflow` and its companions with headrace's own modules."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import types
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from typing import Any

from headrace._compat import after_import, for_keras, reference

# The name that a program imports, and the module that it gets. What lies within a module follows by itself, so
# "tensorflow.io.gfile" needs no row. Packages on the way to a row, such as "tensorflow.python", are made empty.
# A row "tensorflow.x" is also the attribute `x` of tensorflow, compat.v1 and compat.v2, imported on first use.
ALIASES = {
    "tensorflow": "headrace",
    "tensorflow.core.example.example_pb2": "headrace._io.example",
    "tensorflow.core.example.feature_pb2": "headrace._io.example",
    "tensorflow.core.framework.tensor_pb2": "headrace._io.tensor_proto",
    "tensorflow.core.framework.tensor_shape_pb2": "headrace._io.tensor_proto",
    "tensorflow.__internal__": "headrace._compat.private.internal",
    "tensorflow.compiler.tf2xla.python.xla": "headrace._compat.private.ops",
    "tensorflow.initializers": "keras._tf_keras.keras.initializers",
    "tensorflow.keras": "keras._tf_keras.keras",
    "tensorflow.losses": "keras._tf_keras.keras.losses",
    "tensorflow.metrics": "keras._tf_keras.keras.metrics",
    "tensorflow.optimizers": "keras._tf_keras.keras.optimizers",
    "tensorflow.python.data.experimental.ops.distribute": "headrace._compat.private.ops",
    "tensorflow.python.eager.context": "headrace._compat.private.runtime",
    "tensorflow.python.framework.config": "headrace._compat.private.runtime",
    "tensorflow.python.ops.linalg.sparse.sparse_csr_matrix_ops": "headrace._compat.private.unavailable",
    "tensorflow.python.ops.math_ops": "headrace._compat.private.ops",
    "tensorflow.python.trackable.data_structures": "headrace._compat.private.tracking",
    "tensorflow.version": "headrace._compat.reference",
    "tensorflow_datasets": "headrace.tfds",
    "tensorflow_text": "headrace._compat.tensorflow_text",
}
_LIBRARIES = "tensorflow", "tensorflow_datasets", "tensorflow_text"
# Holds a module for each library, which makes headrace stand in when it is imported.
_FOR_CHILDREN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "for_children")


def stand_in() -> None:
    """Makes `import tensorflow`, `tensorflow_datasets` and `tensorflow_text` give headrace from now on.

    It holds in the Python processes that this one starts too, through `sys.path` and $PYTHONPATH. Calling it again
    does nothing.

    Raises:
        RuntimeError: if one of the real libraries is loaded already.

    Example:
        tf.stand_in()
        import tensorflow

        assert tensorflow.data.Dataset is tf.data.Dataset
    """
    if is_active():
        return
    for library in _LIBRARIES:
        module = sys.modules.get(library)
        if module is not None and os.path.dirname(getattr(module, "__file__", None) or "") != _FOR_CHILDREN:
            raise RuntimeError(
                f"headrace cannot stand in for {library}, which is already imported: half of the program would run on "
                "each. Call headrace.stand_in() before any other import, or start with `headrace exec SCRIPT`."
            )
    sys.meta_path.insert(0, _IMPORTER)
    if _FOR_CHILDREN not in sys.path:
        # Programs take the first entry for their script's folder.
        sys.path.insert(0 if sys.flags.safe_path else 1, _FOR_CHILDREN)
    inherited = os.environ.get("PYTHONPATH", "")
    if _FOR_CHILDREN not in inherited.split(os.pathsep):
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_FOR_CHILDREN, inherited]))
    package = vars(sys.modules["headrace"])
    package["__getattr__"] = _with_aliases(package["__getattr__"])
    after_import.call("keras.src.backend.config", for_keras.choose_backend)
    after_import.call("keras", for_keras.adapt)


def is_active() -> bool:
    """Whether headrace stands in, in this process."""
    return _IMPORTER in sys.meta_path


def take_over(library: str) -> None:
    """Stands in, and replaces the module of `_FOR_CHILDREN` that is being imported as `library`."""
    stand_in()
    del sys.modules[library]
    importlib.import_module(library)


def _target(name: str) -> str | None:
    """The module that `name` means. Its parent has been imported."""
    if name in ALIASES:
        return ALIASES[name]
    parent_name, _, child = name.rpartition(".")
    parent = sys.modules.get(parent_name)
    if parent is None:
        return None
    found = getattr(parent, child, None)
    if isinstance(found, types.ModuleType):
        return found.__name__
    if parent.__name__ != parent_name and getattr(parent, "__path__", None):
        return f"{parent.__name__}.{child}"
    return None


def _with_aliases(fallback: Callable[[str], Any]) -> Callable[[str], Any]:
    def attribute(name: str) -> Any:
        target = ALIASES.get(f"tensorflow.{name}")
        return importlib.import_module(target) if target else fallback(name)

    return attribute


def _unpickled(module: str | None = None) -> Any:
    """Stands in within the process that loads a pickle, and gives that module or else the importer."""
    stand_in()
    return _IMPORTER if module is None else importlib.import_module(module)


class _TensorFlow(types.ModuleType):
    """The top module, which is not headrace's own since its version differs."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.__name__,)


def _fill_tensorflow(module: types.ModuleType) -> None:
    package, v1, v2 = map(importlib.import_module, ["headrace", "headrace.compat.v1", "headrace.compat.v2"])
    names = vars(module)
    names.update({name: value for name, value in vars(package).items() if not name.startswith("_")})
    names.update(__file__=package.__file__, __doc__=package.__doc__, __getattr__=lambda name: getattr(package, name))
    for each in names, vars(v1), vars(v2):
        each.update(__version__=reference.VERSION, __getattr__=_with_aliases(each["__getattr__"]))
    vars(v1)["VERSION"] = reference.VERSION


class _Importer:
    """A finder and loader that gives existing modules further names, so that no class exists twice."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in _LIBRARIES:
            return None
        loader: Any = self
        meant = _target(name)
        if name == "tensorflow" or (meant in (None, name) and any(row.startswith(f"{name}.") for row in ALIASES)):
            return ModuleSpec(name, loader, origin=__file__, is_package=True)
        if meant is None or (meant not in sys.modules and importlib.util.find_spec(meant) is None):
            return None
        # Where TensorFlow has a package, headrace may have a plain module that refers to others.
        return ModuleSpec(name, loader, origin=__file__, loader_state=meant, is_package=meant.startswith("headrace."))

    def create_module(self, spec: ModuleSpec) -> types.ModuleType | None:
        if spec.loader_state is None:
            return _TensorFlow(spec.name) if spec.name == "tensorflow" else None
        module = importlib.import_module(spec.loader_state)
        spec.loader_state = module.__spec__  # Python is about to overwrite it.
        return module

    def exec_module(self, module: types.ModuleType) -> None:
        if module.__name__ == "tensorflow":
            _fill_tensorflow(module)
        elif module.__spec__ and module.__spec__.loader is self and module.__spec__.name != module.__name__:
            module.__spec__ = module.__spec__.loader_state

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, ()


_IMPORTER: Any = _Importer()
