import ast
import functools
import importlib
import inspect
import pickle
import pkgutil

import pytest

import headrace as tf
from headrace._framework import omissions
from headrace._framework.unsupported import Placeholder

MODULES = [
    "headrace",
    *(m.name for m in pkgutil.walk_packages(tf.__path__, "headrace.") if "._" not in m.name),
]


def look_up(path):
    return functools.reduce(getattr, path.split("."), tf)


@pytest.mark.parametrize("module_name", MODULES)
def test_a_public_module_exposes_no_internals(module_name):
    for name, value in vars(importlib.import_module(module_name)).items():
        if not name.startswith("_") and (inspect.ismodule(value) or callable(value)):
            assert value.__name__ in MODULES if inspect.ismodule(value) else value.__module__.startswith("headrace")


@pytest.mark.parametrize("module_name", MODULES)
def test_type_checkers_see_each_import_as_a_reexport(module_name):
    for node in ast.parse(inspect.getsource(importlib.import_module(module_name))).body:
        for alias in node.names if isinstance(node, ast.ImportFrom) else ():
            assert alias.asname == alias.name or (alias.asname or alias.name)[0] in "_*", alias.name


@pytest.mark.parametrize("module_name", MODULES)
def test_a_missing_name_says_so(module_name):
    with pytest.raises(AttributeError, match="is not supported by headrace"):
        _ = importlib.import_module(module_name).no_such_name


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("keras", "stand_in"),
        ("compat.v1.get_variable", "tf.Variable"),
        ("compat.v1.train.Saver", "belongs to a model"),
        ("compat.v1.nn.pool", "other meanings"),
        ("Tensor.eval", "no graph mode"),
        ("nn.rellu", "nearest supported: tf.nn.relu"),
        ("image.sharpen", "tf.numpy_function"),
    ],
)
def test_a_missing_name_offers_a_way_out(path, advice):
    with pytest.raises(AttributeError, match=advice):
        look_up(path)


def test_names_with_a_reason_are_missing():
    names = [name for patterns, _ in omissions.REASONS for name in patterns.split() if "*" not in name]
    for name in names:
        with pytest.raises((AttributeError, NotImplementedError), match="not supported by|is only a name"):
            look_up(name)()


def test_a_class_that_is_only_a_name_can_be_mentioned_and_never_made():
    classes = [cls for cls in Placeholder.__subclasses__() if cls.__module__.startswith("headrace")]
    assert {tf.summary.SummaryWriter, tf.IndexedSlices, tf.distribute.MirroredStrategy} <= set(classes)
    for cls in classes:
        assert pickle.loads(pickle.dumps(cls)) is look_up(cls._spelling) is cls
        assert not isinstance(tf.constant(1), cls | None)
        for each in cls, type("Own", (cls,), {}):
            with pytest.raises(cls._refusal) as error:
                each("argument")
            assert str(error.value).endswith(omissions.reason_for(cls._spelling))


def test_the_default_strategy_has_one_replica():
    try:
        tf.distribute.cluster_resolver.TPUClusterResolver()
    except ValueError:
        strategy = tf.distribute.get_strategy()
    assert isinstance(strategy, tf.distribute.Strategy) and not isinstance(strategy, tf.distribute.TPUStrategy)
    with strategy.scope():
        dataset = strategy.distribute_datasets_from_function(
            lambda context: (
                tf.data.Dataset.range(4)
                .shard(context.num_input_pipelines, context.input_pipeline_id)
                .batch(context.get_per_replica_batch_size(4 * strategy.num_replicas_in_sync))
            )
        )
    (batch,) = strategy.experimental_distribute_dataset(dataset)
    (doubled,) = strategy.experimental_local_results(strategy.run(tf.multiply, (batch,), {"y": 2}))
    assert doubled.numpy().tolist() == [0, 2, 4, 6]
    assert strategy.reduce("sum", doubled, 0) == 12 and strategy.reduce(tf.distribute.ReduceOp.MEAN, doubled, 0) == 3


def test_code_can_ask_whether_it_is_traced():
    def ask(x):
        return tf.inside_function(), tf.is_symbolic_tensor(x)

    assert ask(tf.constant(1)) == (False, False)
    assert list(tf.data.Dataset.range(1).map(ask).as_numpy_iterator()) == [(True, True)]


def test_only_a_traced_tensor_has_a_name():
    assert list(tf.data.Dataset.range(1).map(lambda x: tf.square(x).name).as_numpy_iterator()) == [b"Square"]
    assert not hasattr(tf.constant(1), "name")


def test_the_error_for_a_missing_value_is_public():
    with pytest.raises(tf.errors.OperatorNotAllowedInGraphError):
        tf.data.Dataset.range(1).map(lambda x: [1, 2][x])


def test_version_1_converts_dense_and_sparse_alike():
    convert = tf.compat.v1.convert_to_tensor_or_sparse_tensor
    sparse = tf.sparse.from_dense([0, 1])
    assert convert(sparse) is sparse
    assert convert([1], tf.int64).dtype == tf.int64
    with pytest.raises(RuntimeError, match="int32, not float32"):
        convert(sparse, tf.float32)
