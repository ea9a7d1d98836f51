"""The package's imports point one way. They are read from its source, so no optional library is needed."""

import ast
import graphlib
from pathlib import Path
from typing import NamedTuple

import pytest

import headrace as tf

# From the bottom up. A module may import its own layer and those below it.
LAYERS = [
    ["_core"],
    ["_framework"],
    ["_io"],  # The extension imports _io.remote, and pickles of Examples name _io.example.
    ["_ops"],
    ["_autograph"],
    ["_data"],
    # Pickles name the classes in _sources and _trainers, so those cannot move into _integrations.
    ["_integrations", "_sources", "_trainers"],
    ["_compat", "__main__"],
]
PUBLIC = len(LAYERS)
# Dataset declares to type checkers the methods that this module attaches.
FOR_TYPE_CHECKERS = {("headrace._data.dataset", "headrace._integrations.methods")}

ROOT = Path(tf.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_text())
    for path in [*ROOT.glob("*.py"), *(path for folder in ROOT.glob("*/") for path in folder.rglob("*.py"))]
    if not path.name.endswith("_test.py")
}


class Import(NamedTuple):
    module: str
    runs: str  # "at once", "later" or "never"


def imports_in(node, runs="at once"):
    """Those of headrace. `from package import module` counts as an import of the module alone."""
    if isinstance(node, ast.Import):
        yield from (Import(alias.name, runs) for alias in node.names if alias.name.partition(".")[0] == "headrace")
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, f"{ast.unparse(node)} is relative"
        for alias in node.names if node.module.partition(".")[0] == "headrace" else ():
            name = f"{node.module}.{alias.name}"
            yield Import(name if name in TREES or name == "headrace._core" else node.module, runs)
    elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and runs == "at once":
        runs = "later"
    for_type_checkers = node.body if is_for_type_checkers(node) else []
    for child in ast.iter_child_nodes(node):
        yield from imports_in(child, "never" if child in for_type_checkers else runs)


def is_for_type_checkers(node):
    return isinstance(node, ast.If) and ast.unparse(node.test).lstrip("_") == "TYPE_CHECKING"


IMPORTS = {name: set(imports_in(tree)) for name, tree in TREES.items()}


def layer_of(module):
    top = module.removeprefix("headrace.").partition(".")[0]
    if not top.startswith("_"):
        return PUBLIC
    found = [number for number, names in enumerate(LAYERS) if top in names]
    assert found, f"{top} is in no layer"
    return found[0]


def test_every_layer_is_found():
    assert {layer_of(name) for name in TREES} == set(range(1, PUBLIC + 1))
    assert "headrace._ops.math.pointwise" in TREES


@pytest.mark.parametrize(
    ("source", "module", "runs"),
    [
        ("import headrace as tf", "headrace", "at once"),
        ("from headrace import cast", "headrace", "at once"),
        ("from headrace import errors", "headrace.errors", "at once"),
        ("from headrace import _core", "headrace._core", "at once"),
        ("class A:\n def f(): from headrace._data.base import make", "headrace._data.base", "later"),
        ("if TYPE_CHECKING: from headrace._data import base", "headrace._data.base", "never"),
        ("if TYPE_CHECKING: pass\nelse: import headrace.data", "headrace.data", "at once"),
    ],
)
def test_each_form_of_import_is_seen(source, module, runs):
    assert list(imports_in(ast.parse(source))) == [(module, runs)]


def test_no_import_points_to_a_higher_layer():
    upward = [
        f"{name} imports {module}"
        for name, imports in IMPORTS.items()
        for module, runs in imports
        if layer_of(module) > layer_of(name) and not (runs == "never" and (name, module) in FOR_TYPE_CHECKERS)
    ]
    assert not upward


def test_imports_at_module_level_have_no_cycle():
    graph = {name: {module for module, runs in imports if runs == "at once"} for name, imports in IMPORTS.items()}
    graphlib.TopologicalSorter(graph).prepare()  # Its error lists the cycle.


def test_public_modules_only_reexport():
    """They may give a private function another name or, as compat.v1 does, another signature."""
    definitions = [
        f"{name}, line {node.lineno}"
        for name, tree in TREES.items()
        for node in ast.walk(tree)
        if layer_of(name) == PUBLIC and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    ]
    assert not definitions


def test_dataset_declares_the_methods_that_are_attached_to_it():
    (block,) = (
        node
        for cls in TREES["headrace._data.dataset"].body
        if isinstance(cls, ast.ClassDef)
        for node in cls.body
        if is_for_type_checkers(node)
    )
    members = {name: getattr(tf.data.Dataset, name) for name in vars(tf.data.Dataset) if not name.startswith("_")}
    attached = {name for name, member in members.items() if layer_of(member.__module__) > layer_of("headrace._data")}
    assert attached == {statement.targets[0].id for statement in block.body}
