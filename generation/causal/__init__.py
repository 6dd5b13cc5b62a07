"""A Hugging Face language model, steered through one hook. This package needs torch, and never Django."""

from generation.causal.loading import load
from generation.causal.model import CausalModel

__all__ = ["CausalModel", "load"]
