"""Measures the CPU time from FLAC in WebDataset shards to log-mel batches, beside webdataset, soundfile and PyTorch.

    tools/test_integrations --python tests/benchmarks/speech.py

The clips are like LibriSpeech's: 4 to 16 s at 16 kHz. Each gives 80 bands for frames of 25 ms that are 10 ms apart, and
16 clips are padded to a batch. PyTorch runs on one thread and without workers, which costs it the least CPU time.
"""

from __future__ import annotations

import argparse
import io
import json
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

RATE, FRAME, STEP, BANDS, BATCH = 16000, 400, 160, 80, 16
SHARDS, CLIPS_PER_SHARD, PASSES = 4, 32, 4


def _clip(rng: np.random.Generator) -> Any:
    """Syllables of a gliding voice in noise, which FLAC shrinks to a little over half, as it does speech."""
    times = np.arange(int(rng.uniform(4, 16) * RATE)) / RATE
    phase = 2 * np.pi * np.cumsum(rng.uniform(90, 220) * (1 + 0.2 * np.sin(3 * times))) / RATE
    voice = sum(np.sin(k * phase) / k for k in range(1, 12))
    return 0.1 * voice * np.sin(9 * times) ** 2 + rng.normal(0, 0.002, len(times))


def write_inputs(folder: Path) -> None:
    import soundfile

    rng = np.random.default_rng(0)
    for shard in range(SHARDS):
        with tarfile.open(folder / f"{shard}.tar", "w") as tar:
            for number in range(CLIPS_PER_SHARD):
                soundfile.write(file := io.BytesIO(), _clip(rng), RATE, "PCM_16", format="FLAC")
                member = tarfile.TarInfo(f"{shard}-{number}.flac")
                member.size = len(file.getvalue())
                tar.addfile(member, io.BytesIO(file.getvalue()))


def _to_mel(fft_length: int) -> Any:
    import headrace as tf

    return tf.signal.linear_to_mel_weight_matrix(BANDS, fft_length // 2 + 1, RATE, 20.0, 7600.0).numpy()


def headrace(shards: list[str], fft_length: int) -> Iterable[Any]:
    import headrace as tf

    to_mel = _to_mel(fft_length)

    def log_mel(sample: Any) -> Any:
        audio = tf.audio.decode(sample["flac"], RATE, 1).audio[:, 0]
        power = tf.abs(tf.signal.stft(audio, FRAME, STEP, fft_length)) ** 2
        return tf.math.log(tf.matmul(power, to_mel) + 1e-6)

    return tf.data.WebDataset(shards, ["flac"]).map(log_mel).padded_batch(BATCH)


def pytorch(shards: list[str], fft_length: int) -> Iterable[Any]:
    """The spectrogram is computed as torchaudio's is."""
    import soundfile
    import torch
    import webdataset

    torch.set_num_threads(1)
    to_mel = torch.tensor(_to_mel(fft_length))
    window = torch.nn.functional.pad(torch.hann_window(FRAME), (0, fft_length - FRAME))

    def log_mel(sample: Any) -> Any:
        audio = torch.from_numpy(soundfile.read(io.BytesIO(sample["flac"]), dtype="float32")[0])
        power = torch.stft(audio, fft_length, STEP, window=window, center=False, return_complex=True).abs() ** 2
        return torch.log(power.T @ to_mel + 1e-6)

    def padded(clips: list[Any]) -> Any:
        return torch.nn.utils.rnn.pad_sequence(clips, batch_first=True)

    return webdataset.WebDataset(shards, shardshuffle=False).map(log_mel).batched(BATCH, padded)


SIDES = {side.__name__: side for side in (headrace, pytorch)}


def measure(side: str, folder: Path, fft_length: int) -> dict[str, Any]:
    """CPU milliseconds for a clip after a first pass, and that pass's first frames."""
    batches = SIDES[side](sorted(map(str, folder.glob("*.tar"))), fft_length)
    first = [float(np.asarray(batch)[:, :300].mean()) for batch in batches]
    start = time.process_time()
    clips = sum(len(np.asarray(batch)) for _ in range(PASSES) for batch in batches)
    return {"ms": (time.process_time() - start) / clips * 1e3, "first": first}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--fft-lengths", type=int, nargs="+", default=[512, 400], help="400 is Whisper's")
    parser.add_argument("--child", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        side, folder, fft_length = args.child
        print(json.dumps(measure(side, Path(folder), fft_length)))
        return

    def child(*job: Any) -> Any:
        return json.loads(subprocess.check_output([sys.executable, __file__, "--child", json.dumps(job)]))

    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        for fft_length in args.fft_lengths:
            rounds = [[child(side, folder, fft_length) for side in SIDES] for _ in range(args.rounds)]
            np.testing.assert_allclose(*(result["first"] for result in rounds[0]), rtol=1e-4)
            ours, theirs = (statistics.median(result["ms"] for result in results) for results in zip(*rounds))
            print(f"FFT of {fft_length}: headrace {ours:.2f} cpu-ms a clip, PyTorch {theirs:.2f}: {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
