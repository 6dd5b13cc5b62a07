"""The VAE, its directions and its training. This package needs torch, and never Django."""

from generation.latent.exploring import explore
from generation.latent.loading import load
from generation.latent.vae import Vae

__all__ = ["Vae", "explore", "load"]
