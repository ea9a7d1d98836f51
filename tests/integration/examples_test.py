"""The examples that train a model."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples/training"


@pytest.mark.parametrize("name", ["train_jax.py", "train_torch.py"])
def test_the_loss_falls(name, tmp_path):
    printed = subprocess.check_output([sys.executable, EXAMPLES / name], cwd=tmp_path, text=True, timeout=600)
    losses = list(map(float, re.findall(r"loss (\S+)", printed)))
    assert len(losses) == 5 and losses[-1] < 0.6 * losses[0], printed
    assert float(printed.split()[-1]) > 0.75, printed  # Guessing gives 0.25.
