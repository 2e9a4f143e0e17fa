"""umbel's encoder against sentence-transformers' defaults, at the same length limit, in one process.

python benchmarks/encoding.py FOLDER [--texts 150]
"""

import argparse
import os
import tempfile
from time import perf_counter

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

import umbel
from umbel.bosq import ExplainOptions
from umbel.bosq.encoder import Encoder
from umbel.bosq.smoothing import unit_rows
from umbel.llm_service.models import has_bfloat16

ROUNDS = 3


def compare(folder: str, count: int) -> None:
    defaults = ExplainOptions(budget=0)
    ours = Encoder(defaults.encoder, defaults.encoder_tokens)
    theirs = SentenceTransformer(defaults.encoder, device="cpu")
    assert theirs.max_seq_length == ours.max_tokens
    # New texts in each round, so that the cache is written but never helps. The first round only warms up.
    warm_up, *rounds = np.split(
        np.random.default_rng(0).permutation(np.unique(umbel.load(folder).text))[: 16 + ROUNDS * count],
        range(16, 16 + ROUNDS * count, count),
    )
    for encoder in (ours, theirs):
        encoder.encode(warm_up.tolist())
    seconds, vectors = np.zeros((2, ROUNDS)), [[], []]
    for number, texts in enumerate(rounds):
        for side, encoder in enumerate((ours, theirs)):
            started = perf_counter()
            vectors[side].append(encoder.encode(texts.tolist()))
            seconds[side, number] = perf_counter() - started
    found, expected = map(np.vstack, vectors)
    centre = expected.mean(axis=0)
    cosine, centred = ((unit_rows(found - c) * unit_rows(expected - c)).sum(axis=1) for c in (0, centre))
    print(f"{torch.get_num_threads()} threads, bfloat16: {has_bfloat16('cpu')}")
    print("ms a text, ours and theirs:", (1000 * seconds.mean(axis=1) / count).round(1))
    print(f"speed-up {seconds[1].sum() / seconds[0].sum():.2f}; by round", (seconds[1] / seconds[0]).round(2))
    print(f"lowest cosine {cosine.min():.5f}; after centring {centred.min():.5f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--texts", type=int, default=150, help="in each round")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["UMBEL_HOME"]:
        compare(arguments.folder, arguments.texts)
