"""python -m benchmarks.steering MODEL [PRECISION] [DEVICE]: `write` beside `generate` with a hook.

Both continue the bundled openings by up to 24 tokens, under the same shift for each row, in the same precision.
This needs no Django.
"""

import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from benchmarks.measuring import seconds, show
from generation.causal import load
from generation.inputs.checkpoints import STARTER
from generation.inputs.language_models import find_language_model
from generation.method.matmul import PRECISIONS, FrozenLinear

TOKENS = 24
WAYS = {"nucleus": {"top_p": 0.9, "temperature": 0.7}, "greedy": {}}


def generate(model, tokenizer, block, prompts, shifts, **sampling):
    batch = tokenizer(prompts, return_tensors="pt", padding=True).to(model.device)
    is_shifted = (batch.attention_mask.cumsum(dim=1) > 1)[:, :, None]
    shifts = shifts.to(model.device, model.dtype)[:, None]

    def add_shift(_block, _inputs, stream):
        return stream + (shifts * is_shifted if stream.shape[1] > 1 else shifts)

    options = {"do_sample": True, "top_k": 0, **sampling} if sampling else {"do_sample": False}
    with block.register_forward_hook(add_shift):
        ids = model.generate(**batch, max_new_tokens=TOKENS, pad_token_id=tokenizer.pad_token_id, **options)
    return tokenizer.batch_decode(ids[:, batch.input_ids.shape[1] :], skip_special_tokens=True)


def matmul_limit(model):
    """Operations a second, on the matrices that suit the device best."""
    square = torch.randn(2048, 2048, device=model.device, dtype=model.dtype)
    layers = [FrozenLinear(square, None, model.dtype, few_rows=few) for few in (True, False)]
    return 2 * 2048**3 / min(seconds(lambda f=layer: f(square)[0, 0].item()) for layer in layers * 8)


def operations(model, prompts, written):
    """Those that no loop can avoid: each token through the blocks, and each new one through the output layer."""
    head = model.get_output_embeddings().weight.numel()
    embeddings = {id(module.weight) for module in model.modules() if isinstance(module, torch.nn.Embedding)}
    body = sum(weight.numel() for weight in model.base_model.parameters() if id(weight) not in embeddings)
    steps = [min(len(row) + 1, TOKENS) for row in written]
    return 2 * (body * (sum(map(len, prompts)) + sum(steps) - len(steps)) + head * sum(steps))


@torch.no_grad()
def main(source, precision=None, device=None):
    logging.set_verbosity_error()
    ours = load(source, precision=precision, device=device)
    folder = find_language_model(source).fetch()
    stock = AutoModelForCausalLM.from_pretrained(folder, dtype=PRECISIONS[ours.precision]).to(ours.device)
    tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    block = stock.get_submodule(ours.network.block_name)

    sizes = (30, 60, 120, 240) if ours.device.type == "cpu" else (240, 960, 1920)
    rows = 2 * sizes[-1]
    openings = (STARTER / "openings.txt").read_text().splitlines()[:20]
    prompts = openings * (rows // len(openings))
    directions = torch.randn(rows // len(openings), ours.width, generator=torch.Generator().manual_seed(0))
    length = 0.4 * ours.activations(openings).median_norm
    shifts = length * torch.nn.functional.normalize(directions).repeat_interleave(len(openings), dim=0)
    limit = matmul_limit(stock)
    show(source, ours.precision, f"the matmul limit is {limit / 1e9:.0f} GFLOP/s")

    for way, sampling in WAYS.items():
        ids = ours.texts.prompt_ids(prompts)
        needed = operations(stock, ids, ours.write_ids(ids, shifts, max_tokens=TOKENS, **sampling))
        taken = []
        rates = {}
        for size in sizes:  # in turns, since the machine's speed drifts
            taken.append(seconds(lambda s=sampling: ours.write(prompts, shifts, max_tokens=TOKENS, **s)))
            batches = [
                (prompts[start : start + size], shifts[start : start + size]) for start in range(0, sizes[-1], size)
            ]
            total = sum(
                seconds(lambda b=batch, s=sampling: generate(stock, tokenizer, block, *b, **s)) for batch in batches
            )
            rates[size] = sizes[-1] / total
        median = sorted(taken)[len(taken) // 2]
        best = max(rates, key=rates.get)
        theirs = f"generate {rates[best]:.1f} at batch {best}"
        ratio = f"{rows / median / rates[best]:.2f}×"
        show(way, f"ours {rows / median:.1f} a second", theirs, ratio, f"{needed / median / limit:.0%} of the limit")


if __name__ == "__main__":
    main(*sys.argv[1:])
