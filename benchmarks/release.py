"""python -m benchmarks.release MODEL CORPUS [KEY=VALUE ...]: a worker's time and memory on the paper's study.

The released files cannot be had, so MODEL (see benchmarks.models) is written out three times in their format.
"""

import json
import sys
import tempfile
import tomllib
from pathlib import Path

import torch

from benchmarks.measuring import command_cost, show
from generation.inputs.checkpoints import STARTER, find_checkpoint
from generation.latent.loading import read_checkpoint
from generation.latent.optimus import BERT_BLOCK, GPT2_BLOCK


def their_weights(network):
    ours = network.state_dict()
    bert = {
        "embeddings.word_embeddings.weight": ours["encoder_tokens"],
        "embeddings.position_embeddings.weight": ours["encoder.positions"],
        "embeddings.token_type_embeddings.weight": torch.zeros(2, 768),
        "linear.weight": ours["to_posterior.weight"],
    }
    gpt2 = {"wte.weight": ours["decoder_tokens"], "wpe.weight": ours["decoder.positions"]}
    gpt2 |= {"linear.weight": ours["to_memory.weight"], "linear_emb.weight": ours["to_embedding.weight"]}
    for part in ("weight", "bias"):
        bert |= {
            f"embeddings.LayerNorm.{part}": ours[f"encoder.norm.{part}"],
            f"pooler.dense.{part}": ours[f"pooler.{part}"],
        }
        gpt2[f"ln_f.{part}"] = ours[f"decoder.norm.{part}"]
        for layer in range(12):
            thirds = zip(("query", "key", "value"), ours[f"encoder.blocks.{layer}.qkv.{part}"].chunk(3), strict=True)
            bert |= {f"encoder.layer.{layer}.attention.self.{name}.{part}": third.clone() for name, third in thirds}
            for name, theirs in BERT_BLOCK.items():
                bert[f"encoder.layer.{layer}.{theirs}.{part}"] = ours[f"encoder.blocks.{layer}.{name}.{part}"]
            for name, theirs in GPT2_BLOCK.items():
                gpt2[f"h.{layer}.{theirs}.{part}"] = ours[f"decoder.blocks.{layer}.{name}.{part}"].t().contiguous()
    return bert, {"lm_head.weight": gpt2["wte.weight"]} | {
        f"transformer.{name}": weight for name, weight in gpt2.items()
    }


def write_release(network, folder):
    bert = {"vocab_size": 28996, "hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12}
    bert |= {"intermediate_size": 3072, "max_position_embeddings": 512}
    gpt2 = {"vocab_size": 50260, "n_embd": 768, "n_layer": 12, "n_head": 12, "n_positions": 1024}
    gpt2 |= {"latent_size": network.architecture.latent_size}
    for half, config, weights in zip(("encoder", "decoder"), (bert, gpt2), their_weights(network), strict=True):
        (folder / f"checkpoint-{half}-1").mkdir(parents=True)
        (folder / f"checkpoint-{half}-1/config.json").write_text(json.dumps(config | {"copy": folder.name}))
        torch.save(weights, folder / f"checkpoint-{half}-1/pytorch_model.bin", _use_new_zipfile_serialization=False)


def main(model, corpus, *changes):
    from tests.support.site import Site

    study = tomllib.loads((STARTER / "paper.toml").read_text()) | tomllib.loads("\n".join(changes))
    network, _ = read_checkpoint(find_checkpoint(model))
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        for entry in study["models"]:
            write_release(network, site.folder / entry["name"])
            entry |= {"checkpoint": entry["name"], "corpus": str(Path(corpus).resolve())}
        taken, peak = command_cost([*site.command, "create_round", site.study_file(study), "--wait"], env=site.env)
        show(f"the paper's study, {', '.join(changes) or 'whole'}", f"{taken:.0f} s", f"{peak:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
