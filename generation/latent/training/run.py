"""The training loop. It saves its state as it goes, and the same call carries on from there."""

import copy
import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import torch
from torch.nn import Linear

from annotation.errors import Refused
from annotation.lib.files import replacing
from generation.inputs.checkpoints import CONFIG
from generation.inputs.recipe import Recipe
from generation.latent.loading import write_checkpoint
from generation.latent.network import Network
from generation.latent.text import Tokenizers
from generation.latent.training.muon import Muon
from generation.latent.training.objective import Examples, loss_terms
from generation.latent.training.starting import starting_point
from generation.latent.vae import Vae
from generation.method.autoencoder import count_reconstructed
from generation.method.devices import choose_device
from generation.method.matmul import default_precision

STATE = "training-state.pt"
SAVE_SECONDS = 120
WARM_UP_STEPS = 30


@dataclass
class Position:
    step: int = 0
    seconds: float = 0

    def share_of(self, recipe: Recipe) -> float:
        return min(1, self.step / recipe.steps if recipe.steps else self.seconds / (60 * recipe.minutes))


@dataclass(frozen=True)
class Figures:
    """Means over the validation sentences; the losses are in nats a sentence."""

    token_loss: float
    kl: float
    reconstructed: float


# Called after each step with the share done and the step's token loss, and with new figures at each save.
Report = Callable[[float, float, Figures | None], None]


def train(
    recipe: Recipe,
    sentences: Sequence[str],
    held_out: Sequence[str],
    out: Path,
    report: Report,
    device_name: str | None = None,
) -> dict[str, Any]:
    """Write a checkpoint to `out`, and return the record of its training."""
    if (out / CONFIG).exists():
        raise Refused(f"{out} already holds a model. Choose another --out; to train it further, give it as --from.")
    device = choose_device(device_name)
    out.mkdir(parents=True, exist_ok=True)  # a folder that cannot be written must fail now, not after the training
    torch.manual_seed(recipe.seed)
    network, tokenizers = starting_point(recipe, sentences)
    examples = Examples.that_fit(sentences, tokenizers)
    validation = Examples.that_fit(held_out, tokenizers)
    if not examples.sentences or not validation.sentences:
        raise Refused("Every training or validation sentence is longer than the model can read.")
    optimisers = _optimisers(network.to(device), recipe)
    identity = {**asdict(recipe), "corpus": hashlib.sha256("\n".join(sentences).encode()).hexdigest()}
    position = _resume(out / STATE, identity, network, optimisers)

    epochs = (examples.steps(recipe.batch_tokens, f"{recipe.seed}/{epoch}") for epoch in count())
    steps = islice(chain.from_iterable(epochs), position.step, None)
    saved_at = position.seconds
    try:
        while position.share_of(recipe) < 1:
            started = time.monotonic()
            loss = _step(network, optimisers, examples, next(steps), recipe, position)
            position.step += 1
            position.seconds += time.monotonic() - started
            figures = None
            if position.seconds - saved_at >= SAVE_SECONDS:
                _save(out / STATE, identity, network, optimisers, position)
                saved_at = position.seconds
                figures = _validate(network, tokenizers, validation)
            report(position.share_of(recipe), loss, figures)
    except KeyboardInterrupt:
        _save(out / STATE, identity, network, optimisers, position)
        raise

    network.half().float()  # the figures must be those of the weights as they are stored
    record = {
        **{name: getattr(recipe, name) for name in ("beta", "anneal", "free_bits", "seed")},
        "sentences": len(examples.sentences),
        "too_long": len(sentences) - len(examples.sentences),
        "steps": position.step,
        "minutes": round(position.seconds / 60, 1),
        "validation": {"sentences": len(validation.sentences), **asdict(_validate(network, tokenizers, validation))},
    }
    write_checkpoint(out, network, tokenizers, record)
    (out / STATE).unlink(missing_ok=True)
    return record


def _optimisers(network: Network, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Muon teaches a small model fastest. Pretrained BERT and GPT-2 keep to Adam, at a rate that spares them."""
    optimisers: list[torch.optim.Optimizer]
    weights = dict(network.named_parameters())
    if network.architecture.shared_embeddings:
        rate = recipe.learning_rate or 0.003
        # Under Adam, latent dimensions that the KL term has silenced stay silent; Muon's updates have full rank.
        matrices = [weights.pop(f"{name}.weight") for name, layer in network.named_modules() if type(layer) is Linear]
        optimisers = [Muon(matrices, lr=rate * 8 / 3)]
    else:
        rate = recipe.learning_rate or 0.00005
        optimisers = []
    optimisers.append(torch.optim.AdamW(weights.values(), lr=rate, betas=(0.9, 0.98), weight_decay=0, fused=True))
    for optimiser in optimisers:
        optimiser.param_groups[0]["peak"] = optimiser.param_groups[0]["lr"]
    return optimisers


def _step(
    network: Network,
    optimisers: list[torch.optim.Optimizer],
    examples: Examples,
    batches: list[list[int]],
    recipe: Recipe,
    position: Position,
) -> float:
    device = network.decoder_tokens.device
    share = position.share_of(recipe)
    torch.manual_seed((recipe.seed * 1_000_003 + position.step) % 2**32)  # so that a resumed run draws the same noise
    beta = recipe.beta * (min(1, share / recipe.anneal) if recipe.anneal else 1)
    network.zero_grad()
    total = 0.0
    for rows in batches:
        with torch.autocast(device.type, torch.bfloat16, enabled=default_precision(device) == "bfloat16"):
            token_loss, kl = loss_terms(network, examples.batch(rows, device))
        ((token_loss + beta * len(rows) * kl.clamp(min=recipe.free_bits).sum()) / recipe.batch_tokens).backward()
        total += token_loss.item()
    if not torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
        raise Refused(f"Training diverged at step {position.step + 1}. Try a lower --learning-rate.")
    for optimiser in optimisers:
        group = optimiser.param_groups[0]
        group["lr"] = group["peak"] * min(1, (position.step + 1) / WARM_UP_STEPS, 2 * (1 - share))
        optimiser.step()
    return total / sum(map(len, batches))


@torch.no_grad()
def _validate(network: Network, tokenizers: Tokenizers, examples: Examples) -> Figures:
    device = network.decoder_tokens.device
    size = len(examples.sentences)
    token_loss = kl = 0.0
    for step in examples.steps(2048, "validation"):
        for rows in step:
            terms = loss_terms(network, examples.batch(rows, device))
            token_loss = token_loss + terms[0].item()
            kl = kl + len(rows) * terms[1].sum().item()
    vae = Vae(copy.deepcopy(network), tokenizers, device=str(device))
    return Figures(token_loss / size, kl / size, count_reconstructed(vae, examples.sentences) / size)


def _save(
    path: Path, identity: dict[str, Any], network: Network, optimisers: list[torch.optim.Optimizer], position: Position
) -> None:
    parts = [network.state_dict(), *(optimiser.state_dict() for optimiser in optimisers)]
    with replacing(path) as draft:
        torch.save({"identity": identity, "position": asdict(position), "parts": parts}, draft)


def _resume(
    path: Path, identity: dict[str, Any], network: Network, optimisers: list[torch.optim.Optimizer]
) -> Position:
    if not path.exists():
        return Position()
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise Refused(f"{path} is damaged. Restore it from a copy, or delete it to train from the start.") from error
    changed = [name for name in identity if identity[name] != state["identity"].get(name)]
    if changed := [name for name in changed if name not in ("minutes", "steps")]:
        raise Refused(f"{path.parent} holds an unfinished run with another {', '.join(changed)}. Choose another --out.")
    network.load_state_dict(state["parts"][0])
    for optimiser, saved in zip(optimisers, state["parts"][1:], strict=True):
        optimiser.load_state_dict(saved)
    return Position(**state["position"])
