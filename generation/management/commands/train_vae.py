import json
import sys
from argparse import ArgumentParser
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annotation.errors import Refused
from annotation.lib.phrases import counted
from annotation.management import base
from generation.inputs.corpora import Corpus, draw, find_corpus
from generation.inputs.corpus_files import Column
from generation.inputs.recipe import POOR_RECONSTRUCTION, Recipe

if TYPE_CHECKING:
    from generation.latent.training.run import Figures

FEWEST_SENTENCES = 20
MOST_SENTENCES = 2_000_000
MOST_HELD_OUT = 2000


class Command(base.Command):
    help = "Train a VAE on a corpus. The same command resumes a run that was stopped."
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("corpus", help="a text, CSV, JSON Lines or Parquet file")
        parser.add_argument("--out", required=True, type=Path, help="the folder for the new model")
        parser.add_argument("--valid", help="validation sentences (default: 2%% of the corpus, held out)")
        parser.add_argument("--column", type=_column, help="the column that holds the sentences: a name, or a number")
        parser.add_argument("--device", help="such as cpu or cuda:1 (default: the GPU, if there is one)")
        for option in fields(Recipe):
            flag = "--from" if option.name == "start_from" else f"--{option.name.replace('_', '-')}"
            described = option.metadata["help"] + ("" if option.default is None else " (default: %(default)s)")
            parser.add_argument(
                flag, dest=option.name, type=option.metadata["type"], default=option.default, help=described
            )

    def handle(self, **options: Any) -> None:
        recipe = Recipe(**{option.name: options[option.name] for option in fields(Recipe)})
        sentences, held_out = _split(options["corpus"], options["valid"], options["column"], recipe.seed)

        from generation.latent.training.run import train

        with base.progress_bar("Training") as show:

            def report(share: float, loss: float, figures: "Figures | None") -> None:
                show(share, f"loss {loss:.1f}")
                if figures:
                    print(
                        f"{share:.0%} done. Validation: loss {figures.token_loss:.2f}, KL {figures.kl:.1f}, "
                        f"{figures.reconstructed:.1%} reconstructed",
                        file=sys.stderr,
                    )

            record = train(recipe, sentences, held_out, options["out"], report, options["device"])
        self.stdout.write(json.dumps(record, indent=2))
        if (share := record["validation"]["reconstructed"]) < POOR_RECONSTRUCTION:
            print(
                f"Note: the model gives back only {share:.0%} of unseen sentences, so its text may be garbled. "
                "Read what the reconstruct command makes of your sentences before you generate a round.",
                file=sys.stderr,
            )


def _column(text: str) -> Column:
    return int(text) if text.isdecimal() and int(text) else text


def _split(corpus: str, valid: str | None, column: Column, seed: int) -> tuple[list[str], list[str]]:
    lines = Corpus(find_corpus(corpus), column)
    sentences = draw(lines, MOST_SENTENCES, seed)
    if lines.damaged:
        print(f"Note: skipped {counted(lines.damaged, 'damaged line')} of {corpus}.", file=sys.stderr)
    if len(sentences) < FEWEST_SENTENCES:
        raise Refused(f"{corpus} has {len(sentences)} distinct sentences; training needs at least {FEWEST_SENTENCES}.")
    if not valid:
        count = min(MOST_HELD_OUT, max(2, len(sentences) // 50))
        return sentences[count:], sentences[:count]
    held_out = draw(Corpus(find_corpus(valid), column), MOST_HELD_OUT, seed)
    if not held_out:
        raise Refused(f"--valid {valid} has no sentences.")
    return sentences, held_out
