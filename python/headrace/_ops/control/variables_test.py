import copy
import gc
import multiprocessing
import os
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest

import headrace as tf
from headrace._framework import originals

Dataset = tf.data.Dataset
STALE = pytest.raises(tf.errors.FailedPreconditionError, match="'scale' has changed.*variables_test.py")


def values(dataset):
    return np.array(list(dataset.as_numpy_iterator())).tolist()


def test_a_variable_is_a_tensor_that_changes():
    variable = tf.Variable([1.0, 2.0], name="v")
    before = [tf.convert_to_tensor(variable), variable.value(), tf.identity(variable), copy.deepcopy(variable)]
    variable.assign([3, 4]).assign_add([2, 2]).assign_sub(tf.ones(2))
    assert [each.numpy().tolist() for each in before] == [[1, 2]] * 4
    assert tf.stack([variable, variable * 2]).numpy().tolist() == [[4, 5], [8, 10]]
    assert tf.constant([variable[0], variable[1]]).numpy().tolist() == [4, 5]
    loaded = pickle.loads(pickle.dumps(variable))
    assert (type(loaded), loaded.name, loaded.numpy().tolist()) == (tf.Variable, "v:0", [4, 5])


def test_a_variable_keeps_its_dtype_and_shape():
    with pytest.raises(ValueError, match="shape"):
        tf.Variable([1]).assign([1, 2])
    with pytest.raises(TypeError, match="int32"):
        tf.Variable(1).assign(0.5)
    assert tf.Variable([1], shape=[None]).assign([1, 2]).numpy().tolist() == [1, 2]


def scaled(scale):
    return Dataset.range(4).map(lambda x: x * scale)


PIPELINES = {
    "map": scaled,
    "later stages": lambda v: scaled(v).shuffle(4, seed=1).batch(2).cache().prefetch(1),
    "filter": lambda v: Dataset.range(4).filter(lambda x: x < v),
    "numpy()": lambda v: Dataset.range(4).map(lambda x: x * v.numpy()),
    "result": lambda v: Dataset.range(4).map(lambda x: v),
    "branch": lambda v: Dataset.range(4).map(lambda x: tf.cond(x > 1, lambda: x * v, lambda: x)),
    "scan": lambda v: Dataset.range(4).scan(0, lambda state, x: (state, x * v)),
    "inner": lambda v: Dataset.range(2).flat_map(lambda _: scaled(v)),
    "captured": lambda v: (lambda inner: Dataset.range(2).flat_map(lambda _: inner))(scaled(v)),
    "element": lambda v: Dataset.from_tensor_slices([scaled(v), scaled(v)]).flat_map(lambda inner: inner),
    "zip": lambda v: Dataset.zip(Dataset.range(4), scaled(v)),
    "mixture": lambda v: Dataset.sample_from_datasets([Dataset.range(4), scaled(v)], seed=1),
    "for_rank": lambda v: scaled(v).for_rank(0, 2),
    "auto_shard": lambda v: tf.data.experimental.auto_shard(scaled(v), 2, 0),
}
USES = {
    "iterate": list,
    "reduce": lambda dataset: dataset.reduce(0, lambda count, _: count + 1),
    "pickle": pickle.dumps,
    "graph": tf.data.experimental.to_graph_def,
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_refuses_to_run_with_an_old_value(name, use):
    scale = tf.Variable(3, dtype=tf.int64, name="scale")
    dataset = PIPELINES[name](scale)
    running = iter(dataset)
    next(running)
    scale.assign(4)
    with STALE:
        USES[use](dataset)
    with STALE:
        next(running)
    assert values(scaled(scale)) == [0, 4, 8, 12]
    scale.assign(3)
    next(running)
    assert values(dataset)


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pickle_refuses_to_run_with_an_old_value(name):
    scale = tf.Variable(3, dtype=tf.int64, name="scale")
    pickled = pickle.dumps(pickle.loads(pickle.dumps(PIPELINES[name](scale))))
    gc.collect()
    assert values(pickle.loads(pickled))
    scale.assign(4)
    with STALE:
        values(pickle.loads(pickled))


def serve(dataset, pipe):
    """Answers with the start of a new pass, or with the error that ends one that is under way."""
    running = iter(dataset.repeat())
    next(running)
    for is_new in iter(pipe.recv, None):
        try:
            pipe.send(values(dataset) if is_new else sum(running))
        except tf.errors.FailedPreconditionError as error:
            pipe.send(str(error))


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_copy_refuses_to_run_with_an_old_value():
    scale = tf.Variable(3, dtype=tf.int64, name="scale")
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=serve, args=(scaled(scale), theirs), daemon=True)
    child.start()
    theirs.close()
    gc.collect()

    def ask(is_new):
        ours.send(is_new)
        return ours.recv()

    assert ask(True) == [0, 3, 6, 9]
    scale.assign(4)
    assert "'scale' has changed" in ask(True)
    assert "'scale' has changed" in ask(False)
    scale.assign(3)
    assert ask(True) == [0, 3, 6, 9]
    ours.send(None)
    child.join()


def test_a_pickle_follows_its_process_and_outlives_it():
    code = """
import pickle, sys, headrace as tf
scale = tf.Variable(3, dtype=tf.int64, name="scale")
print(pickle.dumps(tf.data.Dataset.range(4).map(lambda x: x * scale)).hex(), flush=True)
for line in sys.stdin:
    print(scale.assign(int(line)).numpy(), flush=True)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", code], env=environment, **pipes) as owner:

        def assign(value):
            print(value, file=owner.stdin, flush=True)
            assert int(owner.stdout.readline()) == value

        dataset = pickle.loads(bytes.fromhex(owner.stdout.readline()))
        assert values(dataset) == [0, 3, 6, 9]
        assign(4)
        with pytest.raises(tf.errors.FailedPreconditionError, match="'scale' has changed"):
            values(dataset)
        assign(3)
    assert values(dataset) == [0, 3, 6, 9]


def test_a_copy_that_cannot_ask_is_refused(monkeypatch):
    dataset = scaled(tf.Variable(3, dtype=tf.int64, name="scale"))
    pickled, graph = pickle.dumps(dataset), tf.data.experimental.to_graph_def(dataset)
    monkeypatch.setattr(originals, "_machine", lambda: "another")
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"'scale'.* may have changed.*to_graph_def"):
        values(pickle.loads(pickled))
    assert values(tf.data.experimental.from_graph_def(graph)) == [0, 3, 6, 9]


def test_pipelines_that_are_built_and_copied_again_do_not_pile_up():
    scale, noted = tf.Variable(0, dtype=tf.int64, name="scale"), weakref.WeakSet()
    pickles = []
    for value in 1, 1, 2, 2, 3, 3:
        pickles.append(pickle.dumps(dataset := scaled(scale.assign(value))))
        noted.update(dataset._variant_tensor._reads)
    gc.collect()
    assert len(noted) == 1
    assert values(pickle.loads(pickles[-2])) == [0, 3, 6, 9]
    with STALE:
        values(pickle.loads(pickles[0]))


def test_python_code_sees_and_changes_the_present_value():
    count = tf.Variable(0)
    dataset = Dataset.range(3).map(lambda _: tf.numpy_function(lambda: count.assign_add(1).numpy(), [], tf.int32))
    assert sorted(values(dataset) + values(dataset)) == [1, 2, 3, 4, 5, 6]


def test_a_function_cannot_change_or_compute_a_variable():
    count = tf.Variable(0)
    with pytest.raises(RuntimeError, match=r"dataset\.scan"):
        Dataset.range(3).map(lambda _: count.assign_add(1))
    with pytest.raises(ValueError, match="cannot start from"):
        Dataset.range(3).map(tf.Variable)


def test_a_module_finds_its_variables():
    class MyRGBScale(tf.Module):
        def __init__(self):
            super().__init__()
            self.inner = tf.Module("inner")
            self.inner.outer = self
            self.inner.fixed = tf.Variable(1, trainable=False, name="fixed")
            self.parts = {"a": [tf.Variable(2, name="free")]}

    module = MyRGBScale()
    assert (module.name, module.submodules) == ("my_rgb_scale", (module.inner,))
    assert [each.name for each in module.variables] == ["free:0", "fixed:0"]
    assert [each.name for each in module.trainable_variables] == ["free:0"]
