"""Converted functions must give, on tensors, what Python gives on numbers."""

import functools
import importlib.util
import itertools
import random
import traceback

import numpy as np
import pytest

import headrace as tf

INPUTS = list(range(-2, 9))
counter = 0


def run(function, inputs=INPUTS):
    dataset = tf.data.Dataset.from_tensor_slices(np.array(inputs, np.int32)).map(function)
    return [tf.nest.map_structure(lambda leaf: np.asarray(leaf).tolist(), e) for e in dataset.as_numpy_iterator()]


def return_in_nested_branch(x):
    if x > 0:
        if x > 5:
            return x * 2
        y = x + 1
    else:
        y = -x
    return y * 10


def return_in_loop(x):
    for i in range(x):
        for j in range(i):
            if i * j == 6:
                return i * 100 + j
    return -1


def endless_loop(x):
    while True:
        x += 3
        if x > 7:
            return x


def tensor_breaks_python_loop(x):
    total = 0
    for step in [1, 2, 3]:
        if step > x:
            break
        total += step
    else:
        total = -total
    return total


def while_with_else(x):
    while x < 6:
        x += 2
        if x == 3:
            break
    else:
        x *= 10
    return x


def dead_variables_may_differ(x):
    scratch = "text"
    if x > 2:
        scratch = x * 2
        x = scratch
    for i in range(x):
        scratch = [i, i]
        x += scratch[0]
    return x


def chained_comparison(x):
    return 1 if 0 < x <= 5 != x else 0


def short_circuit(x):
    return x != 0 and 8 // x > 2


def dict_changed_by_callee(x):
    def bump(counts):
        counts.update(n=counts["n"] + x)

    counts = {"n": 1, "inner": {"m": 0}}
    if x > 3:
        bump(counts)
    for i in range(x):
        counts["inner"]["m"] += i
    return counts


def attribute_and_list_item(x):
    class Box:
        value = 0

    box, items = Box(), [0, 0]
    box.value = 1
    if x > 1:
        box.value, items[1] = x, 7
    return box.value, items[1]


def nonlocal_in_callee(x):
    total = 0

    def add(amount):
        nonlocal total
        total += amount

    for i in range(x):
        if i % 2 == 1:
            add(i)
    return total


def global_variable(x):
    global counter
    counter = 0
    if x > 4:
        counter = 5
    result, counter = counter, 0
    return result


def closure_reads_later(x):
    y = 0
    read = lambda: y  # noqa: E731
    if x > 2:
        y = x
    return read()


def with_and_try(x):
    with tf.name_scope("scope"):
        try:
            if x > 4:
                return 1
        except KeyError:
            return 2
        else:
            x += 1
        try:
            {}["missing"]
        except KeyError:
            y: int = x + 1
    return y


def walrus(x):
    if (doubled := x * 2) > 4:
        x = doubled
    while (following := x + 4) < 9:
        x = following
    return x


def library_calls_lambda(x):
    return tf.nest.map_structure(lambda v: v if v > 2 else -v, (x, x + 1))


def comprehension(x):
    if x > 0:
        i = x  # noqa: F841 (The comprehension has its own.)
    return sum([x if x > i else i for i in range(3)])


def recursive(x, depth=3):
    if depth == 0:
        return x
    return recursive(x + 1 if x % 2 == 0 else x * 2, depth - 1)


def builtins(x):
    return max(x, 3), min([x, 1, 4]), any(x == i for i in (1, 2)), all([True, x > 0]), sum(range(0, 3)), bool(x)


def stepped_range(x):
    total = 0
    for i in range(5, x, -2):
        total += i
    return total


def uses_locals(x):
    offset = 2  # noqa: F841
    if x > 0:
        x = locals()["offset"]
    return x


class Base:
    def __call__(self, x):
        return x if x > 0 else -x


class Derived(Base):
    __scale = 3

    def __call__(self, x):
        __y = x
        if x < 5:
            __y = super().__call__(x) * self.__scale
        return __y if isinstance(self, Derived) else 0


first_lambda, second_lambda = (lambda x: 1 if x > 0 else 2), (lambda x: 3 if x > 0 else 4)


@pytest.mark.parametrize(
    "function",
    [
        return_in_nested_branch,
        return_in_loop,
        endless_loop,
        tensor_breaks_python_loop,
        while_with_else,
        dead_variables_may_differ,
        chained_comparison,
        short_circuit,
        dict_changed_by_callee,
        attribute_and_list_item,
        nonlocal_in_callee,
        global_variable,
        closure_reads_later,
        with_and_try,
        walrus,
        library_calls_lambda,
        comprehension,
        recursive,
        builtins,
        stepped_range,
        uses_locals,
        Derived(),
        Derived().__call__,
        functools.partial(recursive, depth=1),
        first_lambda,
        second_lambda,
    ],
)
def test_agrees_with_python(function):
    assert run(function) == [function(x) for x in INPUTS]


def random_block(rng, depth, in_loop):
    def value():
        return rng.choice(["a", "b", "x", "1", "a + b", "(a * 3 + x) % 7", "b - 1", "(a if b > x else 2)"])

    def test():
        simple = f"{value()} {rng.choice(['<', '>', '==', '!='])} {value()}"
        return rng.choice([simple, simple, f"not {simple}", f"{simple} and a < 4", f"x < 1 or {simple}"])

    def inner(in_loop):
        return ["    " + line for line in random_block(rng, depth - 1, in_loop)]

    lines = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.choice(["assign", "assign", "if", "if", "for", "while"]) if depth else "assign"
        if kind == "assign":
            lines.append(f"{rng.choice('ab')} = {value()}")
            continue
        if kind == "if":
            lines += [f"if {test()}:", *inner(in_loop)]
        elif kind == "for":
            lines += [f"for b in {rng.choice(['range(x % 4)', '[1, 2]'])}:", *inner(True)]
        else:
            n = f"n{depth}"
            lines += [f"{n} = 0", f"while {n} < {rng.choice(['2', 'x % 3'])}:", f"    {n} += 1", *inner(True)]
        if rng.random() < 0.4:
            lines += ["else:", *inner(in_loop)]
    if rng.random() < 0.3:
        lines.append(rng.choice([f"return {value()}", *(["break", "continue"] * in_loop)]))
    return lines


@pytest.mark.parametrize("seed", range(40))
def test_random_programs(seed, tmp_path):
    body = ["a, b = 0, 1", *random_block(random.Random(seed), 3, False), "return a * 100 + b"]
    path = tmp_path / "program.py"
    path.write_text("def program(x):\n" + "".join(f"    {line}\n" for line in body))
    spec = importlib.util.spec_from_file_location("program", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert run(module.program) == [module.program(x) for x in INPUTS], path.read_text()


def test_loops_over_datasets():
    def total(x):
        plain = limited = tf.constant(0, tf.int64)
        for i, value in enumerate(tf.data.Dataset.range(tf.cast(x, tf.int64))):
            plain += i * value
        for value in tf.data.Dataset.range(3).repeat():
            if limited > plain:
                break
            limited += value
        return plain, limited

    assert run(total, [0, 4]) == [(0, 1), (14, 15)]


def test_loop_options():
    def grow(x):
        seen = tf.zeros([0], tf.int32)
        for i in tf.range(x):
            tf.autograph.experimental.set_loop_options(shape_invariants=[(seen, [None])], maximum_iterations=3)
            if i == 1:
                continue
            seen = tf.concat([seen, [i]], 0)
        return seen

    assert run(grow, [0, 9]) == [[], [0, 2]]


def test_a_range_is_not_stored():
    def first_square_above(x):
        for i in tf.range(2**30 - 1):
            if i * i > x:
                break
        return i

    assert run(first_square_above, [10]) == [4]


def test_composites_pass_through_early_returns():
    def choose(x):
        if x > 0:
            if x > 1:
                return tf.RaggedTensor.from_row_lengths([x, x], [2]), tf.sparse.from_dense([x, 0])
            x += 10
        return tf.RaggedTensor.from_row_lengths([x], [0, 1]), tf.sparse.from_dense([0, x])

    def dense(x):
        ragged, sparse = choose(x)
        return ragged.to_tensor(), tf.sparse.to_dense(sparse)

    assert run(dense, [1, 2]) == [([[0], [11]], [0, 11]), ([[2, 2]], [2, 0])]


def test_variable_set_by_a_loop_without_turns():
    def last(x):
        for i in tf.range(x):
            y = i
        return y

    assert run(last, [3]) == [2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="'y' has no value"):
        run(last, [0])


def missing_else(x):
    if x > 0:
        y = x
    return y


def missing_return(x):
    if x > 0:
        return x


def missing_key(x):
    features = {}
    if x > 0:
        features["y"] = x
    return features


def appends_to_list(x):
    items = []
    for i in tf.range(x):
        items.append(i)
    return tf.stack(items)


def vector_condition(x):
    return 1 if tf.stack([x, x]) > 0 else 0


def changes_dtype(x):
    while x < 3:
        x = tf.cast(x, tf.float32)
    return x


def unrolls_forever(x):
    for i in itertools.count():
        if i > x:
            break
    return x


def catches_in_branch(x):
    try:
        if x > 0:
            raise ValueError("positive")
    except ValueError:
        x = 0
    return x


def in_generator(x):
    def positive():
        if x > 0:
            yield x

    return tuple(positive())


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (missing_else, "'y' must have.*conversion_test.py:.*only one"),
        (missing_return, "The return value must have.*None"),
        (missing_key, "'y' must have"),
        (appends_to_list, "TensorArray instead of a list"),
        (vector_condition, "must be a scalar bool"),
        (changes_dtype, "'x' is .*int32.* before the loop"),
        (unrolls_forever, "Loop over tf.range"),
        (catches_in_branch, "cannot be caught"),
        (in_generator, "in a generator"),
        (tf.autograph.experimental.do_not_convert(missing_return), "Python bool"),
        (lambda x: x.numpy(), "numpy_function"),
    ],
)
def test_mistakes_are_explained(function, text):
    with pytest.raises((TypeError, ValueError, AttributeError), match=text):
        run(function)


def test_traceback_shows_the_users_lines():
    def broken(x):
        if x > 0:
            x = x + tf.constant(1.5)
        return x

    with pytest.raises(TypeError) as caught:
        run(broken)
    frames = [frame for frame in traceback.extract_tb(caught.tb) if frame.name == "broken"]
    assert [frame.line for frame in frames] == ["if x > 0:", "x = x + tf.constant(1.5)"]
    assert "_hr_" not in "".join(traceback.format_exception(caught.value))


def test_assert_statement_checks_each_element():
    def check(x):
        assert x < 3, "too large"
        return x

    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Assert \(.*conversion_test.py:\d+\).*too large"):
        run(check)


def test_function_without_source():
    assert run(eval("lambda x: abs(x) if True else 0"), [-1]) == [1]
    with pytest.raises(TypeError, match="source cannot be found"):
        run(eval("lambda x: 1 if x > 0 else 0"))


def test_set_shape_holds_only_within_its_branch():
    def first_of_pair(x):
        items = tf.range(x)
        if x == 2:
            items.set_shape([2])
            x, _ = tf.unstack(items)
        return x, items

    assert run(first_of_pair, [2, 1]) == [(0, [0, 1]), (1, [0])]


def test_a_loop_may_lose_track_of_a_shape():
    def trim(x):
        items = tf.range(4)
        for i in tf.range(x):
            items = items[i:]
        return items

    assert run(trim, [3]) == [[3]]


def test_first_element_of_a_dataset():
    assert run(lambda x: next(iter(tf.data.Dataset.from_tensor_slices([x, -x]).skip(1))), [3]) == [-3]
