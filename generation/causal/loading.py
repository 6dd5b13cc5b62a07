"""Opening a causal model, without running any code of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import CONFIG_MAPPING, AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from annotation.errors import Refused
from annotation.lib.phrases import file_size
from generation.causal.model import CausalModel
from generation.inputs.checkpoints import CONFIG, read_config
from generation.inputs.language_models import CausalCheckpoint, find_language_model
from generation.method.batching import free_bytes
from generation.method.devices import choose_device
from generation.method.matmul import PRECISIONS, choose_precision

# Beside the weights: the frozen output layer, and a first batch.
HEADROOM = 1.2
SAFELY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}


def load(
    source: str | Path,
    *,
    layer: int | None = None,
    chat: bool = False,
    precision: str | None = None,
    device: str | None = None,
) -> CausalModel:
    """Open a folder or `hf://OWNER/NAME[@REVISION]`. `layer` is the steered block, by default the middle one."""
    return open_checkpoint(find_language_model(source), layer=layer, chat=chat, precision=precision, device=device)


def open_checkpoint(
    checkpoint: CausalCheckpoint, *, layer: int | None, chat: bool, precision: str | None, device: str | None
) -> CausalModel:
    chosen = choose_device(device)
    dtype = PRECISIONS[choose_precision(precision, chosen)]
    with _reading(checkpoint):
        config = _config_of(checkpoint)
        _require_room(checkpoint, config, dtype, chosen)
    folder = checkpoint.fetch()
    with _reading(checkpoint):
        tokenizer = AutoTokenizer.from_pretrained(folder, **SAFELY)
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            folder, config=config, dtype=dtype, output_loading_info=True, **SAFELY
        )
    model, found = loaded
    if missing := sorted(found["missing_keys"]):
        raise Refused(f"{checkpoint.source} lacks weights that a language model needs, such as {missing[0]}.")
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # transformers makes up an empty one
        raise Refused(f"{checkpoint.source} has no tokenizer. Save it beside the model, with save_pretrained.")
    return CausalModel(model.to(chosen), tokenizer, layer=layer, chat=chat)


def _config_of(checkpoint: CausalCheckpoint) -> Any:
    kind = read_config(checkpoint.folder / CONFIG)["model_type"]
    if kind not in CONFIG_MAPPING:
        raise Refused(
            f"{checkpoint.source} is of the type {kind!r}, which transformers does not know. "
            "A checkpoint's own code is never run; a later transformers may know it."
        )
    # A configuration can name kernels on the Hub, which is code.
    return AutoConfig.from_pretrained(
        checkpoint.folder, attn_implementation=None, experts_implementation=None, **SAFELY
    )


def _require_room(checkpoint: CausalCheckpoint, config: Any, dtype: torch.dtype, device: torch.device) -> None:
    with torch.device("meta"):
        weights = AutoModelForCausalLM.from_config(config, trust_remote_code=False).num_parameters()
    needed = int(weights * dtype.itemsize * HEADROOM)
    if needed > (free := free_bytes(device)):
        raise Refused(
            f"{checkpoint.source} has {weights / 1e6:,.0f} million weights, and needs {file_size(needed)} "
            f"in {str(dtype).removeprefix('torch.')}. The device {device} has {file_size(free)} free."
        )


@contextmanager
def _reading(checkpoint: CausalCheckpoint) -> Iterator[None]:
    logging.disable_progress_bar()
    try:
        yield
    except Refused:
        raise
    except Exception as error:  # transformers passes on whatever its readers raise
        cause = str(error).strip().partition("\n")[0][:400] or type(error).__name__
        raise Refused(f"{checkpoint.source} cannot be loaded as a causal language model: {cause}") from error
