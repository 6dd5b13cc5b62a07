"""The settings in which the starter models, users' models and OPTIMUS's releases differ."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Stack:
    """One transformer: the encoder or the decoder."""

    vocabulary: int
    width: int
    layers: int
    heads: int
    mlp_width: int
    positions: int
    norm_eps: float = 1e-5
    pre_norm: bool = True
    gelu: Literal["none", "tanh"] = "none"


@dataclass(frozen=True)
class Architecture:
    encoder: Stack
    decoder: Stack
    latent_size: int
    start_token: int
    end_token: int
    pooling: Literal["mean", "first"] = "mean"
    shared_embeddings: bool = True
    memory_injection: bool = True
    embedding_injection: bool = True
    # SNLI as OPTIMUS saw it sets punctuation off by spaces ("brown ."), which would distract a reader.
    attach_punctuation: bool = False

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Architecture":
        return cls(**{**fields, "encoder": Stack(**fields["encoder"]), "decoder": Stack(**fields["decoder"])})
