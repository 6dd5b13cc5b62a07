"""Where in its model a sparse autoencoder belongs, as SAELens, sparsify and Gemma Scope record it."""

import re
from pathlib import Path
from typing import Any

from annotation.errors import Refused
from generation.inputs.checkpoints import read_config

WEIGHTS = ("sae_weights.safetensors", "sae.safetensors", "params.safetensors", "params.npz")
DECODERS = ("W_dec", "w_dec")  # a row for each feature
CONFIGS = ("cfg.json", "config.json")
HOOK_KEYS = ("hook_name", "hook_point", "hf_hook_point_in", "hf_hook_name")
_BEFORE_BLOCK = re.compile(r"blocks\.(\d+)\.hook_resid_pre")
_AFTER_BLOCK = re.compile(r"(?:\w+\.)*(?:blocks|layers|h)\.(\d+)(?:\.hook_resid_post|\.output)?")
_MODULE = re.compile(r"(?:\w+\.)*(?:(?:blocks|layers|h)\.\d+.*|embed_tokens|embed_in|wte)")
_SCOPE_LAYER = re.compile(r"layer_(\d+)(?:_width.*)?")
_SCOPE_ELSEWHERE = re.compile(
    r"(?:.*gemma-scope.*-)(?:mlp|att|transcoders?)(?:-.*)?|(?:attn_out|mlp_out|transcoder|clt)(?:_all)?|embedding"
)
# As far above the weights as a repository's name stands in the Hub's cache.
SCOPE_FOLDERS = 6


def weights_in(folder: Path) -> Path:
    for name in WEIGHTS:
        if (folder / name).is_file():
            return folder / name
    inner = sorted(path.parent.name for name in WEIGHTS for path in folder.glob(f"*/{name}"))
    advice = f"Name one of its folders, such as {inner[0]}." if inner else f"It has none of {', '.join(WEIGHTS)}."
    raise Refused(f"{folder} is not the folder of one dictionary. {advice}")


def describe_dictionary(weights: Path) -> tuple[int | None, str]:
    """The block at whose output it was trained, and the name of its model, as far as they are recorded."""
    config = _config_in(weights.parent)
    if config.get("transcode") or "transcoder" in str(config.get("architecture")) or _has_another_output(config):
        raise _elsewhere(weights, "a transcoder")
    if config.get("reshape_activations") == "hook_z":
        raise _elsewhere(weights, "of hook_z")
    if "whitening" in str(config.get("normalize_activations")):
        raise Refused(
            f"{weights} was trained on whitened activations, so its features are not directions of the model."
        )
    model = str(config.get("model_name") or "")
    if hook := next((config[key] for key in HOOK_KEYS if config.get(key)), None):
        return _layer_of(str(hook), weights), model
    if _MODULE.fullmatch(weights.absolute().parent.name):  # sparsify's only record
        return _layer_of(weights.absolute().parent.name, weights), str(
            _config_in(weights.parent.parent).get("model") or ""
        )
    return _layer_in_folders(weights), model


def _config_in(folder: Path) -> dict[str, Any]:
    path = next((folder / name for name in CONFIGS if (folder / name).is_file()), None)
    config = read_config(path) if path else {}
    return config | config["metadata"] if isinstance(config.get("metadata"), dict) else config


def _has_another_output(config: dict[str, Any]) -> bool:
    return config.get("hf_hook_point_out") not in (None, config.get("hf_hook_point_in"))


def _layer_of(hook: str, weights: Path) -> int:
    if after := _AFTER_BLOCK.fullmatch(hook):
        return int(after[1])
    before = _BEFORE_BLOCK.fullmatch(hook)
    if not before:
        raise _elsewhere(weights, f"of {hook}")
    if int(before[1]) == 0:
        raise Refused(f"{weights} is of {hook}, the embeddings. A study steers the output of a block.")
    return int(before[1]) - 1


def _layer_in_folders(weights: Path) -> int | None:
    """Gemma Scope's paths name the layer, and the kind of place."""
    folders = weights.absolute().parent.parts[-SCOPE_FOLDERS:]
    for folder in folders:
        if _SCOPE_ELSEWHERE.fullmatch(folder):
            raise _elsewhere(weights, f"from {folder}")
    layers = [found for folder in folders[-3:] if (found := _SCOPE_LAYER.fullmatch(folder))]
    return int(layers[-1][1]) if layers else None


def _elsewhere(weights: Path, what: str) -> Refused:
    return Refused(f"{weights} is {what}, which is outside the residual stream between blocks, where a study steers.")
