"""What `train_vae` can be told. Each field is an option of the command."""

from dataclasses import dataclass, field, fields
from typing import Any

from annotation.errors import Refused

# A model that gives back fewer of its sentences than this gets a warning, after training and in a round's review.
POOR_RECONSTRUCTION = 0.2


def _option(default: Any, help_text: str, kind: type, least: float | None = None) -> Any:
    return field(default=default, metadata={"help": help_text, "type": kind, "least": least})


@dataclass(frozen=True)
class Recipe:
    start_from: str | None = _option(None, "fine-tune this checkpoint", str)
    encoder: str | None = _option(None, "start from this pretrained BERT, such as google-bert/bert-base-cased", str)
    decoder: str | None = _option(None, "start from this pretrained GPT-2, such as openai-community/gpt2", str)
    latent_size: int | None = _option(None, "latent dimensions (default: 128, or the checkpoint's)", int, 1)
    beta: float = _option(0.03, "weight of the KL term", float, 0)
    anneal: float = _option(0.3, "share of the run over which beta rises from 0", float, 0)
    free_bits: float = _option(0.0, "nats of KL in each dimension that cost nothing", float, 0)
    minutes: float = _option(15.0, "time budget", float, 0.001)
    steps: int | None = _option(None, "train for this many steps, whatever time they take", int, 1)
    learning_rate: float | None = _option(None, "peak rate (default: 0.003, or 0.00005 for BERT and GPT-2)", float, 0)
    batch_tokens: int = _option(2048, "tokens in a batch", int, 1)
    width: int = _option(256, "a new model's width, a multiple of 64", int, 64)
    encoder_layers: int = _option(2, "a new model's encoder layers", int, 1)
    decoder_layers: int = _option(3, "a new model's decoder layers", int, 1)
    vocabulary: int = _option(4096, "a new model's most tokens", int, 300)
    seed: int = _option(0, "seed of the weights, the batches and the noise", int, 0)

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            least = option.metadata["least"]
            if value is not None and least is not None and not least <= value < 2**31:
                raise Refused(f"--{option.name.replace('_', '-')} must be from {least} to 2 billion, not {value}.")
        if bool(self.encoder) != bool(self.decoder):
            raise Refused("Give both --encoder and --decoder, or neither.")
        if self.encoder and self.start_from:
            raise Refused("Give either --from, or --encoder and --decoder.")
