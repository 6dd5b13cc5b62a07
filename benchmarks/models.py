"""python -m benchmarks.models MODEL CORPUS [DEVICE]: our loops beside transformers', on a model of OPTIMUS's size.

MODEL comes from `train_vae --encoder google-bert/bert-base-cased --decoder openai-community/gpt2`. Both sides
run its weights on the same latents, and stop where it ends its sentences. This needs no Django.
"""

import sys
from itertools import islice
from pathlib import Path

import torch
from transformers import BertConfig, BertModel, DynamicCache, GPT2Config, GPT2LMHeadModel

from benchmarks.measuring import seconds, show
from benchmarks.release import their_weights
from generation.inputs.checkpoints import find_checkpoint
from generation.latent import load
from generation.latent.loading import read_checkpoint
from generation.method.devices import choose_device
from generation.method.directions import Cloud, find_directions
from generation.method.matmul import PRECISIONS, FrozenLinear, default_precision


def stock_models(network):
    bert_weights, gpt2_weights = their_weights(network)
    bert = BertModel(BertConfig(vocab_size=network.architecture.encoder.vocabulary))
    gpt2 = GPT2LMHeadModel(GPT2Config(vocab_size=network.architecture.decoder.vocabulary))
    for model, weights in ((bert, bert_weights), (gpt2, gpt2_weights)):
        assert not model.load_state_dict(weights, strict=False).missing_keys
    return bert.eval(), gpt2.eval()


def generate(gpt2, network, latents, **sampling):
    """The memory slot is a cache of length one, behind a token that is never read."""
    added, memory = (part.to(gpt2.device, gpt2.dtype) for part in network.injections(latents))
    cache = DynamicCache()
    (start, end) = (network.architecture.start_token, network.architecture.end_token)
    for layer, slot in enumerate(memory):
        cache.update(slot, slot, layer)
    ids = torch.full((len(latents), 2), start, device=gpt2.device)
    with gpt2.transformer.wte.register_forward_hook(lambda _, __, embedded: embedded + added):
        options = {
            "max_new_tokens": 64,
            "eos_token_id": end,
            "pad_token_id": end,
            "attention_mask": torch.ones_like(ids),
        }
        rows = gpt2.generate(ids, past_key_values=cache, **options, **sampling)[:, 2:].tolist()
    return [[token for token in row if token != end] for row in rows]


def compare_decoding(vae, gpt2, network, latents, streams):
    assert generate(gpt2, network, latents[:4], do_sample=False) == vae["float32"].decode_ids(latents[:4])
    ours = vae[default_precision(gpt2.device)]
    decoded = []
    taken = seconds(lambda: decoded.extend(ours.decode_ids(latents, top_p=0.9, streams=streams)))
    tokens = sum(len(row) + 1 for row in decoded)
    show(f"ours, {ours.precision}, {tokens / len(decoded):.1f} tokens a sentence", len(latents) / taken, "sentences/s")

    square = torch.randn(2048, 2048, device=gpt2.device)
    layers = [FrozenLinear(square, None, PRECISIONS[ours.precision], few_rows=few) for few in (True, False)]
    peak = 2 * 2048**3 / min(seconds(lambda f=layer: f(square).sum().item()) for layer in layers * 8)
    needed = 2 * sum(
        weight.numel() for name, weight in gpt2.named_parameters() if weight.ndim == 2 and "wpe" not in name
    )
    show(f"ours, as a share of the matmul limit of {peak / 1e9:.0f} GFLOP/s", tokens * needed / taken / peak, "")

    # A batch lasts as long as its longest sentence, so every size needs several batches.
    sample = latents[torch.randperm(len(latents))[: 256 if gpt2.device.type == "cpu" else None]]
    for precision, dtype in PRECISIONS.items():
        gpt2.to(dtype)
        emulated = precision == "bfloat16" != ours.precision
        for size in (8,) if emulated else (32, 64, 128) if gpt2.device.type == "cpu" else (64, 256, 1024):
            batches = sample[: size if emulated else None].split(size)
            theirs = sum(
                seconds(lambda z=z: generate(gpt2, network, z, do_sample=True, top_p=0.9, top_k=0)) for z in batches
            )
            rate = sum(map(len, batches)) / theirs
            show(f"generate, {precision}, batch {size}", rate, f"ours is {len(latents) / taken / rate:.1f}×")


def compare_encoding(vae, bert, sentences):
    bert.to(PRECISIONS[vae.precision])

    def padded(part):
        for start in range(0, len(part), 32):
            rows = list(map(torch.tensor, vae.tokenizers.encoder_ids(part[start : start + 32])))
            ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(bert.device)
            bert(ids, attention_mask=ids > 0).pooler_output.cpu()

    # Half before ours and half after, since the machine's speed drifts.
    theirs = seconds(lambda: padded(sentences[: len(sentences) // 2]))
    ours = seconds(lambda: vae.encode(sentences))
    theirs += seconds(lambda: padded(sentences[len(sentences) // 2 :]))
    show(f"encoding, ours, {vae.precision}", len(sentences) / ours, "sentences/s")
    show("encoding, padded batches of 32", len(sentences) / theirs, f"ours is {theirs / ours:.2f}×")


def compare_precisions(vae, latents):
    """On the prefixes that float32 sampled."""
    same = total = 0
    for z, ids in zip(latents.to(vae["float32"].device), vae["float32"].decode_ids(latents, top_p=0.9), strict=True):
        prefix = torch.tensor([[vae["float32"].architecture.start_token, *ids]], device=z.device)
        exact, rounded = (model.output(model.network.states(z[None], prefix)).argmax(dim=2) for model in vae.values())
        same = same + (exact == rounded).sum().item()
        total = total + exact.numel()
    show("bfloat16 and float32 choose the same best token", same / total, f"of {total} steps")


@torch.no_grad()
def main(model, corpus, device=None):
    torch.manual_seed(0)
    device = choose_device(device)
    vae = {precision: load(model, precision=precision, device=str(device)) for precision in PRECISIONS}
    network, _ = read_checkpoint(find_checkpoint(model))
    bert, gpt2 = (stock.to(device) for stock in stock_models(network))
    ours = vae[default_precision(device)]
    scale = 1 if device.type == "cpu" else 4
    with Path(corpus).open(encoding="utf-8") as file:
        sentences = [line.strip() for line in islice(file, 4096 * scale)]
    cloud = Cloud.of(ours.encode(sentences[:128]))
    compare_encoding(ours, bert, sentences)
    shifts = find_directions("pca", cloud, 6 * scale, seed=0) * cloud.variances[0].sqrt().item()
    latents = torch.cat([cloud.means[:20] + level * shift for shift in shifts for level in (-2, -1, 1, 2)])
    compare_decoding(vae, gpt2, network, latents, list(range(20)) * (len(latents) // 20))
    compare_precisions(vae, cloud.means[:32])


if __name__ == "__main__":
    main(*sys.argv[1:])
