"""Uses an installed headrace, whose folder is the argument, in one process with libraries that have their own copies
of Abseil, protobuf, RE2 and the codecs. Run it with `tools/test_integrations --python`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

# Between them these reach protobuf, RE2, libjpeg, libpng and Abseil's statuses.
PIPELINE = """
def use(tf):
    def prepare(text):
        image = tf.io.decode_jpeg(tf.io.encode_jpeg(tf.zeros([8, 8, 3], tf.uint8)))
        return tf.strings.regex_replace(text, "a+", "b"), tf.shape(tf.io.decode_png(tf.io.encode_png(image)))
    dataset = tf.data.Dataset.from_tensors("caa").map(prepare).with_options(tf.data.Options())
    ((text, shape),) = dataset.as_numpy_iterator()
    assert (text, list(shape)) == (b"cb", [8, 8, 3])
    try:
        tf.io.decode_jpeg(b"no image")
    except tf.errors.InvalidArgumentError:
        return dataset
    raise AssertionError("there was no error")
"""
USES = {
    "headrace": "graphs = headrace.data.experimental; list(graphs.from_graph_def(graphs.to_graph_def(use(headrace))))",
    "tensorflow": "use(tensorflow)",
    "torch": "assert torch.ones(2, 2).mm(torch.ones(2, 2)).sum() == 8",
    "jax": "assert jax.jit(lambda x: x + 1)(1) == 2",
    "pyarrow": "import pyarrow.compute; assert pyarrow.compute.count_substring_regex('caa', 'a').as_py() == 2",
    "ray": "assert ray.ObjectRef.nil().is_nil()",
}


def main() -> None:
    package = Path(sys.argv[1])
    others = [name for name in USES if name != "headrace"]
    orders = [order for other in others for order in (["headrace", other], [other, "headrace"])]
    orders += [["headrace", *others], [*others, "headrace"]]
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        # The package alone, without the NumPy beside it.
        for path in (package, package.with_name("headrace.libs")):
            Path(folder, path.name).symlink_to(path)
        for order in orders:
            lines = [PIPELINE, f"import {', '.join(order)}", *(USES[name] for name in order)]
            variables = {"PYTHONPATH": folder}
            if order[0] == "tensorflow" and "torch" in order:
                # TensorFlow would load the system's libstdc++, which may be too old for conda's PyTorch.
                variables["LD_PRELOAD"] = f"{sys.base_prefix}/lib/libstdc++.so.6"
            result = subprocess.run([sys.executable, "-c", "\n".join(lines)], env=os.environ | variables)
            print("FAILED" if result.returncode else "ok", *order, flush=True)
            failures += result.returncode != 0
    sys.exit(failures)


if __name__ == "__main__":
    main()
