from argparse import ArgumentParser
from itertools import islice
from pathlib import Path
from typing import Any

from annotation.lib.texts import not_text, open_text
from annotation.management import base

CHUNK_LINES = 5000


class Command(base.Command):
    help = "Print one greedy reconstruction for each line of a file."
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("model", help="a checkpoint folder, or starter:NAME")
        parser.add_argument("file", type=Path, help="a sentence on each line")
        parser.add_argument("--device", help="such as cpu or cuda:1 (default: the GPU, if there is one)")

    def handle(self, model: str, file: Path, device: str | None, **_: Any) -> None:
        with open_text(file) as text:
            from generation.latent import load

            vae = load(model, device=device)
            while lines := [" ".join(line.split()) for line in islice(text, CHUNK_LINES)]:
                if any("\0" in line for line in lines):
                    raise not_text(file.name)
                sentences = list(filter(None, lines))
                longest = max(map(len, vae.tokenizers.decoder_ids(sentences)), default=0)
                decoded = iter(vae.decode(vae.encode(sentences), max_tokens=max(64, longest)))
                self.stdout.write("".join(f"{next(decoded) if line else ''}\n" for line in lines), ending="")
