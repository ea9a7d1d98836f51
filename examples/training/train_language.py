"""Trains a tiny language model under DDP on a mixture of JSON Lines files, whose objects have the key "text".

    torchrun --nproc-per-node 4 train_language.py --tokenizer openai-community/gpt2 --checkpoint run.pt \\
        --source web 0.8 'web/*.jsonl.zst' --source code 0.2 'code/*.jsonl.zst'

Kill it, and start it again with 1, 2, 4 or 8 processes and any weights. It goes on where it last saved.
"""

import argparse
import gc
import os

import torch
import torch.distributed as dist
from torch import nn

import headrace as tf

LANES, GLOBAL_BATCH, LENGTH, WIDTH = 8, 16, 64, 32


def packed_rows(args: argparse.Namespace, tokenizer: tf.text.Tokenizer) -> tf.data.Dataset:
    def documents(pattern: str) -> tf.data.Dataset:
        rows = tf.data.JsonLinesDataset(pattern, ["text"]).shuffle(1000)
        return rows.map(lambda row: tokenizer.tokenize(row["text"]))

    sources = {name: documents(pattern) for name, _, pattern in args.source}
    weights = {name: float(weight) for name, weight, _ in args.source}
    return tf.data.Dataset.mix(sources, weights, size=tf.size, when_ended="repeat").pack(LENGTH)


class Model(nn.Module):
    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocabulary, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.layer = nn.TransformerEncoderLayer(WIDTH, 1, 2 * WIDTH, dropout=0, batch_first=True)
        self.head = nn.Linear(WIDTH, vocabulary)

    def forward(self, tokens: torch.Tensor, positions: torch.Tensor, segment_ids: torch.Tensor) -> torch.Tensor:
        """The loss. A token sees, and predicts, only those of its own document."""
        together = segment_ids[:, :, None] == segment_ids[:, None, :]
        hidden = self.layer(self.tokens(tokens) + self.positions(positions), ~together.tril())
        has_next = segment_ids[:, :-1] == segment_ids[:, 1:]
        return nn.functional.cross_entropy(self.head(hidden[:, :-1][has_next]), tokens[:, 1:][has_next].long())


def train(args: argparse.Namespace, rank: int, world_size: int) -> None:
    tokenizer = tf.text.Tokenizer(args.tokenizer)
    share = packed_rows(args, tokenizer).for_rank(rank, world_size, LANES).batch(GLOBAL_BATCH // world_size)
    batches = share.as_torch_iterator(resumable=True)
    model = nn.parallel.DistributedDataParallel(Model(tokenizer.vocab_size))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    first = 0
    if os.path.exists(args.checkpoint):
        saved = torch.load(args.checkpoint)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        batches.load_state_dict(saved["data"], allow={"weights"})
        first = saved["steps"]

    for step in range(first + 1, args.steps + 1):
        loss = model(**next(batches))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % args.save_every == 0:
            states = [None] * world_size
            dist.all_gather_object(states, batches.state_dict())
            if rank == 0:
                saved = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "data": states}
                torch.save(saved | {"steps": step}, f"{args.checkpoint}.new")
                os.replace(f"{args.checkpoint}.new", args.checkpoint)
                print(f"step {step}: loss {loss.item():.3f}", flush=True)
    if rank == 0:
        print(batches.report())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--source", nargs=3, action="append", required=True, metavar=("NAME", "WEIGHT", "FILES"))
    parser.add_argument("--tokenizer", required=True, help="a file, or a name on the Hugging Face Hub")
    parser.add_argument("--checkpoint", required=True)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--save-every", type=int, default=20)
    args = parser.parse_args()
    dist.init_process_group("gloo")
    train(args, dist.get_rank(), dist.get_world_size())
    # A model that outlives the group joins Gloo's threads under the GIL, for which one of them may be waiting.
    gc.collect()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
