import json
import re
import shutil
from dataclasses import replace

import pytest
import torch
from django.core.management import CommandError, call_command
from safetensors.torch import load_file

from annotation.errors import Refused
from generation.inputs.checkpoints import STARTER
from generation.inputs.recipe import Recipe
from generation.latent import load, optimus
from generation.latent.training import run

TINY = Recipe(width=64, encoder_layers=1, decoder_layers=1, vocabulary=400, latent_size=8, batch_tokens=256, steps=30)
SENTENCES = (STARTER / "corpus.txt").read_text().splitlines()[:200]


def train(recipe, out, report=lambda *_: None):
    return run.train(recipe, SENTENCES[10:], SENTENCES[:10], out, report, "cpu")


def test_the_loss_falls_and_the_result_loads_from_16_bits(tmp_path):
    losses = []
    train(TINY, tmp_path, lambda share, loss, figures: losses.append(loss))
    assert sum(losses[-10:]) < 0.85 * sum(losses[:10])
    assert {weight.dtype for weight in load_file(tmp_path / "model.safetensors").values()} == {torch.float16}
    assert load(tmp_path).encode(SENTENCES[:3]).shape == (3, 8)
    with pytest.raises(Refused, match="already holds a model"):
        train(TINY, tmp_path)


def test_beta_squeezes_the_posterior_and_free_bits_spare_it(tmp_path):
    def kl(**changes):
        return train(replace(TINY, anneal=0, **changes), tmp_path / str(changes))["validation"]["kl"]

    unsqueezed = kl(beta=0)
    assert kl(beta=5) < 0.7 * unsqueezed
    assert kl(beta=5, free_bits=1000) == unsqueezed


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path):
    def interrupt(share, *_):
        if share >= 0.5:
            raise KeyboardInterrupt

    train(TINY, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(TINY, tmp_path / "stopped", interrupt)
    with pytest.raises(Refused, match="unfinished run with another beta"):
        train(replace(TINY, beta=1), tmp_path / "stopped")
    shares = []
    train(TINY, tmp_path / "stopped", lambda share, *_: shares.append(share))
    assert len(shares) == 15
    assert (tmp_path / "stopped/model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()


def test_the_command_fine_tunes_to_a_new_latent_size_within_a_time_budget(tmp_path, capsys):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("\n".join(SENTENCES))
    options = ["--from", "starter:captions", "--latent-size", "4", "--minutes", "0.005", "--batch-tokens", "64"]
    call_command("train_vae", corpus, "--out", tmp_path / "model", *options)
    printed = capsys.readouterr()
    assert json.loads(printed.out)["validation"]["sentences"] == 4
    assert re.search(r"(?s)Training: 100%.*gives back only 0% of unseen sentences", printed.err)
    assert load(tmp_path / "model").latent_size == 4
    with pytest.raises(CommandError, match="--beta must be from 0"):
        call_command("train_vae", corpus, "--out", tmp_path / "other", "--beta", "-1")


def test_training_starts_from_bert_and_gpt2_as_transformers_runs_them(tmp_path):
    from transformers import BertConfig, BertModel, GPT2Config, GPT2Model

    torch.manual_seed(0)
    tokenizer = (STARTER / "captions/tokenizer.json").read_text()
    shape = {"vocab_size": 4096, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    bert = BertModel(BertConfig(**shape, intermediate_size=24, initializer_range=0.3)).eval()
    gpt2 = GPT2Model(GPT2Config(**shape, initializer_range=0.3, bos_token_id=0, eos_token_id=1)).eval()
    for name, model in (("bert", bert), ("gpt2", gpt2)):
        model.save_pretrained(tmp_path / name)
        (tmp_path / name / "tokenizer.json").write_text(tokenizer.replace("<BOS>", "<b>").replace("<EOS>", "<e>"))
    folders = str(tmp_path / "bert"), str(tmp_path / "gpt2")

    network, _ = optimus.from_pretrained(*folders, latent_size=16)
    network.architecture = replace(network.architecture, memory_injection=False)
    network.to_posterior.weight.data[:16] = torch.eye(16)
    ids = torch.tensor([[5, 80, 300, 7]])
    assert torch.allclose(network.posterior(ids)[0], bert(ids).pooler_output, atol=1e-5)
    theirs = gpt2(ids).last_hidden_state @ gpt2.wte.weight.T
    assert torch.allclose(network.logits(torch.zeros(1, 16), ids)[..., :4096], theirs, atol=1e-4)

    losses = []
    recipe = replace(TINY, encoder=folders[0], decoder=folders[1], learning_rate=0.03)
    train(recipe, tmp_path / "out", lambda share, loss, figures: losses.append(loss))
    assert sum(losses[-10:]) < 0.85 * sum(losses[:10])
    assert load(tmp_path / "out").architecture.pooling == "first"


def test_reconstruct_prints_one_line_for_each_line(tmp_path, capsys):
    (tmp_path / "in.txt").write_bytes(b"\xef\xbb\xbfA man runs.\r\n\r\nTwo dogs play.\r\n")
    call_command("reconstruct", "starter:captions", tmp_path / "in.txt")
    assert capsys.readouterr().out == "a man runs.\n\ntwo dogs play.\n"


def test_a_truncated_training_state_says_what_to_do(tmp_path):
    (tmp_path / run.STATE).write_bytes(b"PK\x03\x04")
    with pytest.raises(Refused, match=r"training-state\.pt is damaged"):
        train(TINY, tmp_path)


def test_training_starts_from_a_bert_that_has_no_pooler(tmp_path):
    from transformers import BertConfig, BertForMaskedLM, GPT2Config, GPT2Model

    shape = {"vocab_size": 4096, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    bert = BertForMaskedLM(BertConfig(**shape, intermediate_size=24)).eval()
    for name, model in (("bert", bert), ("gpt2", GPT2Model(GPT2Config(**shape, bos_token_id=0, eos_token_id=1)))):
        model.save_pretrained(tmp_path / name)
        shutil.copy(STARTER / "captions/tokenizer.json", tmp_path / name)
    network, _ = optimus.from_pretrained(str(tmp_path / "bert"), str(tmp_path / "gpt2"), latent_size=16)
    network.to_posterior.weight.data[:16] = torch.eye(16)
    ids = torch.tensor([[5, 80, 300, 7]])
    assert torch.allclose(network.posterior(ids)[0], bert.bert(ids).last_hidden_state[:, 0].tanh(), atol=1e-5)
