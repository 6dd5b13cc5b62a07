"""Write the bundled corpus: python -m generation.starter.write_corpus MODEL OUT TRAINING_FILE..."""

import re
import sys
from collections import Counter
from itertools import count
from pathlib import Path

import torch

from generation.latent import load

SENTENCES = 20_000
BATCH = 4096
TOP_P = 0.7
SPREAD = 0.8  # of the prior; its outskirts give broken sentences
# Short sentences pass the checks more easily, so no length may take more than this share.
MOST_OF_ONE_LENGTH = 0.12


def words_of(sentence: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", sentence.casefold()))


def runs(words: tuple[str, ...], length: int) -> list[tuple[str, ...]]:
    padded = ("<", *words, ">")
    return [padded[start : start + length] for start in range(len(padded) - length + 1)]


def write_corpus(model: str, out: Path, training: list[str]) -> None:
    """Sample from the prior, and keep what is new and has no three words in a row that no person wrote."""
    taken = set(map(words_of, training))
    known = {run for words in taken for run in runs(words, 3)}
    vae = load(model)
    kept = list[str]()
    lengths = Counter[int]()
    for seed in count():
        latents = SPREAD * torch.randn(BATCH, vae.latent_size, generator=torch.Generator().manual_seed(seed))
        for sentence in vae.decode(latents, top_p=TOP_P, seed=seed, max_tokens=24):
            words = words_of(sentence)
            pairs = runs(words, 2)
            content = [word for word in words if len(word) > 3]
            fluent = (
                len(words) >= 5
                and re.fullmatch(r"[a-z][a-z ,'-]*[a-z]\.", sentence)
                and known.issuperset(runs(words, 3))
                and len(set(pairs)) == len(pairs)
                and len(set(content)) == len(content)
            )
            if fluent and words not in taken and lengths[len(words)] < MOST_OF_ONE_LENGTH * SENTENCES:
                taken.add(words)
                lengths[len(words)] += 1
                kept.append(sentence)
        print(f"{len(kept):,} kept of {(seed + 1) * BATCH:,}", file=sys.stderr)
        if len(kept) >= SENTENCES:
            out.write_text("\n".join(kept[:SENTENCES]) + "\n", encoding="utf-8")
            return


if __name__ == "__main__":
    lines = [line for name in sys.argv[3:] for line in Path(name).read_text(encoding="utf-8").splitlines()]
    write_corpus(sys.argv[1], Path(sys.argv[2]), lines)
