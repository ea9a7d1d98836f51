"""The examples that train a model."""

import contextlib
import json
import random
import re
import subprocess
import sys
from pathlib import Path

import distributed_training_test
import pytest
import text_test
import zstandard

EXAMPLES = Path(__file__).parents[2] / "examples/training"


@pytest.mark.parametrize("name", ["train_jax.py", "train_torch.py"])
def test_the_loss_falls(name, tmp_path):
    printed = subprocess.check_output([sys.executable, EXAMPLES / name], cwd=tmp_path, text=True, timeout=600)
    losses = list(map(float, re.findall(r"loss (\S+)", printed)))
    assert len(losses) == 5 and losses[-1] < 0.6 * losses[0], printed
    assert float(printed.split()[-1]) > 0.75, printed  # Guessing gives 0.25.


def test_a_killed_language_model_goes_on_with_other_ranks_and_weights(tmp_path):
    draws = random.Random(0)
    for name, words in {"web": ["the cat", "sat on", "a mat"], "code": ["x = 1;", "f(x);"]}.items():
        texts = (" ".join(draws.choices(words, k=draws.randint(2, 9))) for _ in range(400))
        lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
        (tmp_path / f"{name}.jsonl.zst").write_bytes(zstandard.compress(lines.encode()))
    text_test.write(tmp_path / "tokenizer.json", text_test.byte_pairs())

    @contextlib.contextmanager
    def job(ranks, web, steps):
        """Yields what rank 0 prints."""
        arguments = ["--tokenizer", tmp_path / "tokenizer.json", "--checkpoint", tmp_path / "run.pt", "--steps", steps]
        for name, weight in {"web": web, "code": 1 - web}.items():
            arguments += ["--source", name, weight, tmp_path / f"{name}.jsonl.zst"]
        common = {"WORLD_SIZE": str(ranks), "MASTER_PORT": str(29500 + ranks), "OMP_NUM_THREADS": "1"}
        with contextlib.ExitStack() as stack:
            script = EXAMPLES / "train_language.py"
            start = distributed_training_test.started
            each = [stack.enter_context(start(script, *arguments, RANK=str(r), **common)) for r in range(ranks)]
            yield each[0].stdout

    with job(4, web=0.8, steps=10**9) as printed:
        assert printed.readline().startswith(b"step 20:")
    with job(2, web=0.25, steps=200) as printed:
        text = printed.read().decode()
    steps, losses = zip(*re.findall(r"step (\d+): loss (\S+)", text))
    assert int(steps[0]) > 20 and steps[-1] == "200" and float(losses[-1]) < 0.5, text
    sizes = {name: int(size) for name, size in re.findall(r", (web|code): .*size (\d+)", text)}
    assert sizes["web"] / sum(sizes.values()) == pytest.approx(0.25, abs=0.01), text
