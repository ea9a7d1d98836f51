import os
import pickle
import re
import subprocess
import sys
import textwrap
import tracemalloc
import types

import numpy as np
import pytest

import headrace as tf
from headrace._ops.control.identity import Identity

IMPORTS = """
import argparse, collections, concurrent.futures, dataclasses, enum, functools, io, logging, pathlib, queue, random
import re, sys, threading, time, types
import numpy as np
import headrace as tf
"""


def define(text, **variables):
    """The variables of a script, whose callback is `f`."""
    variables["__name__"] = "__main__"
    exec(compile(IMPORTS + textwrap.dedent(text), "job.py", "exec"), variables)
    return variables


def identity(function):
    return Identity(("numpy_function", function))


def parts(text, **variables):
    found = identity(define(text, **variables)["f"])
    assert found.doubt == ""
    assert len(found.parts) <= 16 and all(len(label) < 80 and len(text) < 100 for label, text in found.parts)
    return found.parts


def with_number(text, number):
    return re.sub(r"\bN\b", str(number), text)


def differences(first, second):
    assert len(first) == len(second)
    return [(one[0], one[1], other[1]) for one, other in zip(first, second) if one != other]


# In each, N decides what f does.
DEPENDING = {
    "constant": "def f(x): return x * N",
    "nested_code": "def f(x): return [(lambda: y * N)() for y in x]",
    "global": "S = N\ndef f(x): return x * S",
    "global_in_nested_code": "S = N\ndef f(x): return sum(y * S for y in x)",
    "helper": "def g(x): return x * N\ndef f(x): return g(x)",
    "choice_of_helper": "g, h = [lambda: 1, lambda: 2][:: 3 - 2 * N]\ndef f(x): return g() - h()",
    "library_function": "g = [np.sin, np.cos][N - 1]\ndef f(x): return g(x)",
    "library_function_alone": "f = [np.sum, np.mean][N - 1]",
    "library_class_alone": "f = [int, float][N - 1]",
    "frompyfunc": "f = np.frompyfunc(lambda x: x * N, 1, 1)",
    "vectorize": "f = np.vectorize(lambda x: x * N)",
    "default": "def f(x, s=N): return x * s",
    "keyword_default": "def f(x, *, s=N): return x * s",
    "closure": "f = (lambda s: lambda x: x * s)(N)",
    "partial": "f = functools.partial(max, N)",
    "decorated": "@functools.lru_cache\ndef f(x): return x * N",
    "library_decorator": "@functools.singledispatch\ndef f(x): return x * N",
    "tf_function": "@tf.function\ndef g(x): return x * N\ndef f(x): return g(x)",
    "builtin_method": "f = {1: N}.get",
    "attribute": "a = argparse.Namespace(s=N)\ndef f(x): return x * a.s",
    "attribute_by_name": "a = argparse.Namespace(s=N)\ndef f(x): return getattr(a, x)",
    "item": "c = {'a': [N]}\ndef f(x): return c['a'][0]",
    "beside_a_counter": "c = {'s': N, 'n': 0}\ndef f(x):\n c['n'] += 1\n return c[x]",
    "dict_order": "c = dict([('a', 1), ('b', 2)][:: 3 - 2 * N])\ndef f(x): return list(c)",
    "vocabulary": "v = {str(i): i for i in range(50000)}\nv['31234'] = N\ndef f(x): return v[x]",
    "words": "v = [str(i) for i in range(50000)]\nv[31234] = 'N'\ndef f(x): return v[x]",
    "pairs": "v = [(str(i), i) for i in range(2000)]\nv[1234] = 'N', 0\ndef f(x): return v[x]",
    "set": "v = {*map(str, range(1000)), 'w' + 'N'}\ndef f(x): return x in v",
    "array": "a = np.zeros(10**6)\na[654321] = N\ndef f(x): return a[x]",
    "mask": "a = np.ma.masked_equal([1, 2], N)\ndef f(x): return a[x]",
    "strings": "a = np.array(['a', 'N'], object)\ndef f(x): return a[x]",
    "tensor": "t = tf.constant([N])\ndef f(x): return t",
    "dataset": "d = tf.data.Dataset.range(9).shuffle(9, N)\ndef f(): return iter(d)",
    "table": "t = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(['a'], [N]), 0)\nf = t.lookup",
    "pattern": "p = re.compile('N')\ndef f(x): return p.sub('', x)",
    "enum": "class E(enum.Enum): A = N\ndef f(x): return E.A.value",
    "method": "class C:\n def g(self): return N\n def f(self, x): return self.g()\nf = C().f",
    "property": "class C:\n s = property(lambda self: N)\n def __call__(self, x): return self.s.real\nf = C()",
    "class_constant": "class C:\n S = N\n def __call__(self, x): return self.S\nf = C()",
    "slots": "class C:\n __slots__ = 's',\nc = C()\nc.s = N\ndef f(x): return id(c)",
    "base_class": "class B:\n def f(self): return self.s\nclass C(B):\n def f(self): return super().f()\n"
    "c = C()\nc.s = N\nf = c.f",
    "class_made_in_the_call": "class C:\n def __init__(self): self.s = N\ndef f(x): return C().s",
    "dataclass": "@dataclasses.dataclass\nclass C: s: int = N\ndef f(x): return C()",
    "fitted": "class C:\n def __init__(self): self.v = {}\n def fit(self): self.v['a'] = N\n"
    " def __call__(self, x): return self.v[x]\nc = C()\nc.fit()\ndef f(x): return c(x)",
    "numpy_seed": "r = np.random.default_rng(N)\ndef f(x): return r.random()",
    "legacy_seed": "r = np.random.RandomState(N)\ndef f(x): return r.rand()",
    "python_seed": "r = random.Random(N)\ndef f(x): return r.random()",
}


@pytest.mark.parametrize("name", DEPENDING)
def test_what_decides_the_results_counts(name):
    one, again, two = (parts(with_number(DEPENDING[name], number)) for number in (1, 1, 2))
    assert one == again != two


@pytest.mark.parametrize(
    "text",
    [
        "ids = N\ndef f(x): return x.ids",
        "args = argparse.Namespace(scale=2, resume=N)\ndef f(x): return x * args.scale",
        "config = {'scale': 2, 'step': N}\ndef f(x): return x * config['scale']",
        "class Job:\n scale = 2\n def f(self, x): return self.scale\n def train(self): return N\n"
        "job = Job()\njob.start = N\nf = job.f",
    ],
)
def test_what_the_code_does_not_use_does_not_count(text):
    assert parts(with_number(text, 1)) == parts(with_number(text, 2))


def test_comments_docstrings_and_line_breaks_do_not_count():
    plain = "def f(x):\n class C: pass\n if x: return max(x, 2)\n try: g = 1\n except OSError: pass"
    wordy = """
        # A comment.
        def f(x):
            "Words."
            class C:
                "More."
            if x:

                return max(
                    x, 2)
            try:
                g = 1
            except OSError:
                pass
    """
    assert parts(plain) == parts(wordy)


def test_a_difference_is_named():
    text = "args = argparse.Namespace(size=size)\ndef f(x): return x * SCALE + args.size"
    assert differences(parts(text, SCALE=2, size="s"), parts(text, SCALE=3, size="m")) == [
        ("the global SCALE", "2", "3"),
        ("the global args.size", "'s'", "'m'"),
    ]
    assert "hunter2" not in str(parts("PASSWORD = 'hunter2'\ndef f(): return PASSWORD"))


def test_parts_beyond_the_first_few_are_merged():
    text = "def f(): return " + " + ".join(f"v{i}" for i in range(40))
    variables = {f"v{i}": i for i in range(40)}
    ((label, _, _),) = differences(parts(text, **variables), parts(text, **variables | {"v39": 0}))
    assert label == "the rest of its code and data"


KEEPING_STATE = {
    "counter": "n = 0\ndef f(x):\n global n\n n += 1",
    "closure_counter": "def make():\n n = 0\n def f(x):\n  nonlocal n\n  n += 1\n return f\nf = make()",
    "log": "calls = []\ndef f(x): calls.append(x)",
    "tally": "n = [0]\nseen = collections.Counter()\ndef f(x):\n n[0] += 1\n seen[x] += 1",
    "memo": "memo = {}\ndef f(x):\n if x not in memo: memo[x] = x\n return memo[x]",
    "lazy_global": "t = None\ndef f(x):\n global t\n if t is None: t = time.time()\n return t",
    "lru_cache": "@functools.lru_cache\ndef g(x): return x\ndef f(x): return g(x)",
    "attributes": "class C:\n def __init__(self): self.t, self.n = None, 0; self.memo = {}\n"
    " def __call__(self, x):\n  self.t = time.time()\n  self.n += 1\n  return self.memo.setdefault(x, x)\n"
    "c = C()\ndef f(x): return c(x)",
    "cached_property": "class C:\n t = functools.cached_property(lambda self: time.time())\n"
    " def __call__(self, x): return self.t, id(self)\nf = C()",
    "generators": "rs = random.Random(), random.Random(1), np.random.default_rng(), np.random.default_rng(1), "
    "np.random.RandomState(), np.random.RandomState(1), random, np.random\ndef f(x): return [r.random() for r in rs]",
    "machinery": "held = threading.Lock(), threading.Event(), threading.local(), logging.getLogger('a'), sys.stderr\n"
    "pool, q = concurrent.futures.ThreadPoolExecutor(1), queue.Queue()\n"
    "def f(x): q.put(pool.submit(len, held).result())",
}


@pytest.mark.parametrize("name", KEEPING_STATE)
def test_what_calls_leave_behind_does_not_count(name):
    function = define(KEEPING_STATE[name])["f"]
    before = identity(function)
    function(1), function(2)
    after = identity(function)
    assert (before.doubt, after.doubt) == ("", "")
    assert before.parts == after.parts == parts(KEEPING_STATE[name])


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("def f(x): return later(x)", "the global later was not yet defined"),
        ("g = (x for x in 'ab')\ndef f(): return next(g)", "the global g holds a generator"),
        ("def f(x): return globals()[x]", "through globals()"),
        ("v = {'a': 0}\ndef f(x): return v.setdefault(x, len(v))", "reads and changes the global v"),
        ("class C:\n s = 5\n def f(self):\n  self.s = self.s * 3\nf = C().f", "reads and changes the attribute C.s"),
        (
            "class C:\n v = None\n def f(self):\n  self.v = self.v or [1]\n  return self.v\nf = C().f\nf()",
            "reads and changes the attribute C.v",
        ),
        ("v = []\nfor _ in range(5000): v = [v]\ndef f(): return v", "nested too deeply"),
        ("class C(io.RawIOBase):\n def readable(self): 1 / 0\nc = C()\ndef f(): return c", "ZeroDivisionError"),
    ],
)
def test_a_doubt_says_what_and_why_and_the_rest_still_counts(text, doubt):
    found = identity(define(text)["f"])
    assert doubt in found.doubt and any(label.startswith("the code of") for label, _ in found.parts)


@pytest.mark.parametrize(
    "text",
    [
        "import own.prepare\ndef f(x): return own.prepare.scale(x)",
        "from own import prepare\ndef f(x): return getattr(prepare, 'scale')(x)",
        "def f(x):\n import own.prepare as p\n return p.scale(x)",
        "def f(x):\n from own.prepare import scale\n return [scale(y) for y in x]",
        "def f(x):\n from own import prepare\n return x * prepare.FACTOR",
    ],
)
def test_the_users_modules_count(text, tmp_path, monkeypatch):
    def with_factor(factor, folder):
        (package := tmp_path / folder / "own").mkdir(parents=True)
        (package / "prepare.py").write_text(f"FACTOR = {factor}\ndef scale(x): return x * FACTOR")
        with monkeypatch.context() as patch:
            patch.syspath_prepend(package.parent)
            try:
                return parts(text)
            finally:
                del sys.modules["own"]
                sys.modules.pop("own.prepare")

    assert with_factor(2, "a") == with_factor(2, "b") != with_factor(3, "c")


def test_an_installed_library_counts_by_name_and_its_objects_by_their_state(tmp_path):
    def with_library(code, vocabulary):
        library = types.ModuleType("words")
        library.__file__ = str(tmp_path / "site-packages" / "words.py")
        exec(compile(f"class Tokenizer:\n def encode(self, x): return {code}", library.__file__, "exec"), vars(library))
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "words", library)
            tokenizer = library.Tokenizer()
            tokenizer.vocabulary, tokenizer.cache = vocabulary, {code: 1}
            return parts("def f(x): return tokenizer.encode(x)", tokenizer=tokenizer)

    assert with_library(1, ["a"]) == with_library(2, ["a"]) != with_library(1, ["b"])


@pytest.mark.parametrize(
    "hold",
    [
        lambda folder: folder,
        lambda folder: str(folder / "a.bin"),
        lambda folder: [str(folder / f"{i}.bin") for i in range(1000)],
        lambda folder: [(folder / f"{i}.bin", i) for i in range(100)],
        lambda folder: np.array([str(folder / f"{i}.bin") for i in range(100)]),
        lambda folder: np.memmap(folder / "a.bin", mode="r")[2:],
        lambda folder: open(folder / "a.bin", "rb"),  # noqa: SIM115
    ],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_moved_files_differ_only_in_their_folder(hold, tmp_path):
    folders = [tmp_path.resolve() / name for name in ("job1", "job2")]
    for folder in folders:
        folder.mkdir()
        (folder / "a.bin").write_bytes(b"abcd")
    ((label, was, now),) = differences(*(parts("def f(x): return held[x]", held=hold(each)) for each in folders))
    assert (label, was[:30], now[:30]) == ("the path in the global held", *(str(each)[:30] for each in folders))


def test_a_memory_map_counts_by_its_file_and_its_view(tmp_path):
    def of(name, size, view=lambda rows: rows, start=b"", time=10**9):
        with open(tmp_path / name, "wb") as file:
            file.write(start)
            file.truncate(size)
        os.utime(tmp_path / name, (time, time))
        return tuple(parts("def f(x): return rows[x]", rows=view(np.memmap(tmp_path / name, mode="r"))))

    size = 1 << 32
    views = [of("a", size, view) for view in (lambda rows: rows[:8], lambda rows: rows[8:16], lambda rows: rows[:16:2])]
    others = [of("a", size), of("b", size), of("a", size + 1), of("a", size, start=b"x"), of("a", size, time=0)]
    assert of("a", size) == others[0] and len({*views, *others}) == 8


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.zeros((8192, 8192), np.uint8).T,
        lambda: bytes(1 << 26),
        lambda: ["word"] * 5_000_000,
        lambda: [[{"text": "a" * 100_000}] * 1000] * 1000,
        lambda: tf.zeros([1 << 26], tf.uint8),
    ],
)
def test_large_data_is_not_copied(make):
    function = define("def f(x): return held[x]", held=make())["f"]
    tracemalloc.start()
    try:
        assert identity(function).doubt == ""
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


def test_a_pickle_keeps_the_identity_that_was_taken():
    held = [1]
    taken = identity(held.index)
    held.append(2)
    assert pickle.loads(pickle.dumps(taken)).parts == taken.parts != identity(held.index).parts


def test_an_identity_is_the_same_in_every_process_and_wherever_the_script_lies(tmp_path):
    script = """
        Kind = enum.Enum("Kind", "A B C")
        held = {"a", "b", "c"}, set(Kind), dict.fromkeys({str(i) for i in range(300)}), {("a", 1), ("b", 2)}, object()
        def outer(x):
            def f(y):
                return y if y in {"d", "e", "f"} else len(held)
            return tf.numpy_function(f, [x], tf.int64)
        inner = tf.data.Dataset.range(3).map(outer)
        print(int(tf.data.Dataset.from_generator(lambda: inner, tf.int64).fingerprint()))
    """
    printed = set()
    for seed in 1, 2:
        (path := tmp_path / f"{seed}.py").write_text("\n" * seed + IMPORTS + textwrap.dedent(script))
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": str(seed)}
        printed.add(subprocess.check_output([sys.executable, path], env=environment, timeout=60))
    assert len(printed) == 1
