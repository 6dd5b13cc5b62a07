import copy
import json
import shutil
import subprocess
import sys

import pytest
import torch

from annotation.errors import Refused
from generation.inputs.checkpoints import STARTER, find_checkpoint, starter_models
from generation.latent import explore, load
from generation.method.autoencoder import count_reconstructed
from generation.method.batching import Batches
from generation.method.devices import choose_device
from generation.method.matmul import FrozenLinear

SENTENCES = ["A man runs.", "Two dogs are playing in the snow.", "A woman in a red coat is sitting on a bench."]


def blurred(vae, rows):
    """Latents far enough from any sentence for sampling to matter."""
    return torch.randn(rows, vae.latent_size, generator=torch.Generator().manual_seed(0))


def test_sentences_come_back_in_their_order(captions):
    assert captions.decode(captions.encode(SENTENCES)) == [sentence.lower() for sentence in SENTENCES]
    assert captions.decode(captions.encode([])) == []


def test_captions_reconstructs_four_fifths_of_unseen_sentences(captions, shared):
    unseen = (shared / "sentences/captions-valid.txt").read_text().splitlines()
    exact = sum(a.lower() == b for a, b in zip(unseen, captions.decode(captions.encode(unseen)), strict=True))
    assert exact >= 0.8 * len(unseen)
    assert count_reconstructed(captions, unseen[:20]) > 10


def test_the_bundled_corpus_copies_no_training_sentence(shared):
    def letters(path):
        return {"".join(filter(str.isalnum, line.lower())) for line in path.read_text().splitlines()}

    corpus = letters(STARTER / "corpus.txt")
    assert len(corpus) >= 20_000
    assert not corpus & (
        letters(shared / "sentences/captions-train.txt") | letters(shared / "sentences/captions-valid.txt")
    )


def test_the_three_bundled_models_fit_32_megabytes():
    files = [path for name in starter_models() for path in find_checkpoint(name).folder.iterdir()]
    assert len(starter_models()) == 3
    assert sum(path.stat().st_size for path in files) <= 32_000_000


def test_the_cached_loop_agrees_with_the_training_pass(captions):
    latents = blurred(captions, 12)
    for z, ids in zip(latents, captions.decode_ids(latents, max_tokens=15), strict=True):
        logits = captions.network.logits(z[None], torch.tensor([[captions.architecture.start_token, *ids]]))
        assert logits[0].argmax(dim=1).tolist()[: len(ids)] == ids


@pytest.mark.parametrize("batch_rows", [1, 7, 512])
def test_a_stream_gives_the_same_text_at_any_batch_size(captions, batch_rows):
    latents, options = blurred(captions, 4), {"top_p": 0.9, "seed": 5, "max_tokens": 10}
    alone = [captions.decode(z[None], streams=[stream], **options)[0] for stream, z in enumerate(latents)]
    vae = copy.copy(captions)
    vae.batches = Batches(batch_rows)
    assert vae.decode(latents.repeat(5, 1), streams=[0, 1, 2, 3] * 5, **options) == alone * 5


def test_rows_and_seeds_are_independent_unless_coupled(captions):
    same = blurred(captions, 1).repeat(8, 1)
    first = captions.decode(same, top_p=0.95, seed=0, max_tokens=20)
    assert len(set(first)) > 4
    assert captions.decode(same, top_p=0.95, seed=0, max_tokens=20) == first
    assert captions.decode(same, top_p=0.95, seed=1, max_tokens=20) != first


def test_running_out_of_memory_halves_the_batch_and_carries_on(captions):
    def cramped(states):
        if len(states) > 3:
            raise torch.cuda.OutOfMemoryError
        return captions.output(states)

    vae, latents = copy.copy(captions), captions.encode(SENTENCES * 4)
    vae.output = cramped
    vae.batches = Batches(1024)
    assert vae.decode(latents) == captions.decode(latents)
    assert vae.batches.most_rows == 3


@pytest.mark.parametrize("gelu", [None, "none", "tanh"])
def test_a_matrix_multiplies_alike_with_and_without_the_private_operations(monkeypatch, gelu):
    torch.manual_seed(0)
    weight, bias, inputs = torch.randn(512, 600) / 20, torch.randn(512), torch.randn(3, 2, 600)
    expected = torch.nn.functional.linear(inputs, weight, bias)
    expected = torch.nn.GELU(gelu)(expected) if gelu else expected
    packed = FrozenLinear(weight, bias, torch.float32, few_rows=True, gelu=gelu)(inputs)
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    plain = FrozenLinear(weight, bias, torch.float32, few_rows=True, gelu=gelu)
    assert not plain.weight.is_mkldnn
    assert torch.equal(plain(inputs), expected)
    assert torch.allclose(packed, expected, atol=5e-5)


def test_bfloat16_gives_the_same_clear_sentences():
    vae = load("starter:captions", precision="bfloat16", device="cpu")
    assert vae.decode(vae.encode(SENTENCES), top_p=0.9) == [sentence.lower() for sentence in SENTENCES]


def test_exploring_moves_a_sentence_and_keeps_its_middle(captions):
    start, end = captions.encode(SENTENCES[:2])
    assert explore(captions, SENTENCES[0], end - start, [0, 1]) == [sentence.lower() for sentence in SENTENCES[:2]]


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_the_gpu_is_chosen_and_agrees_with_the_cpu(captions):
    vae, latents = load("starter:captions", precision="float32"), blurred(captions, 8)
    assert vae.device.type == "cuda"
    assert torch.allclose(vae.encode(SENTENCES), captions.encode(SENTENCES), atol=1e-3)
    assert vae.decode(latents, top_p=0.9, max_tokens=8) == captions.decode(latents, top_p=0.9, max_tokens=8)


def test_the_package_runs_without_django():
    script = "import sys, generation.latent.training.run, generation.method.shifting; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda vae: vae.encode("A man runs."), "a list of sentences"),
        (lambda vae: vae.encode(["word " * 300]), "reads at most 128"),
        (lambda vae: vae.decode(torch.zeros(2, 3)), r"not the shape \(2, 3\)"),
        (lambda vae: vae.decode(blurred(vae, 1) / 0), "NaN or infinity"),
        (lambda vae: vae.decode(blurred(vae, 1), top_p=0), "top_p must be"),
        (lambda vae: vae.decode(blurred(vae, 2), streams=[0]), "2 rows but 1 stream"),
        (lambda _: load("starter:captions", precision="int8"), "precision must be"),
        (lambda _: load("starter:captions", device="cuda:99"), "'cuda:99' cannot be used"),
        (lambda _: load("starter:nothing"), "The bundled models are starter:captions"),
    ],
)
def test_a_wrong_call_says_why(captions, call, message):
    with pytest.raises(Refused, match=message):
        call(captions)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", b"\x10\0\0\0\0\0\0\0{", r"model\.safetensors is truncated"),
        ("tokenizer.json", None, r"lacks its tokenizer: .*tokenizer\.json"),
        ("tokenizer.json", b"{", r"tokenizer\.json cannot be read"),
        ("config.json", b'{"model_type": "bert"}', "another kind of model"),
        ("config.json", json.dumps({"format": "latentjury-vae", "version": 9}).encode(), "version 9"),
    ],
)
def test_a_damaged_checkpoint_names_its_file(tmp_path, file, content, message):
    folder = shutil.copytree(STARTER / "captions", tmp_path / "model")
    (folder / file).write_bytes(content) if content else (folder / file).unlink()
    with pytest.raises(Refused, match=message):
        load(folder)


def test_a_repository_id_is_fetched_from_the_hub(captions, monkeypatch, tmp_path):
    asked = []
    snapshot = tmp_path / ("a" * 40)
    snapshot.symlink_to(STARTER / "captions")
    monkeypatch.setattr(
        "generation.inputs.hub.download",
        lambda address, *_: asked.append(address.repository) or snapshot,
    )
    for source in ("some-lab/captions", "hf://some-lab/captions"):
        assert load(source).architecture == captions.architecture
    with pytest.raises(Refused, match="tests/missing does not exist"):
        load("tests/missing")
    assert set(asked) == {"some-lab/captions"}


def test_the_cache_keeps_to_its_budget_however_long_the_sentences_may_be(captions, monkeypatch):
    monkeypatch.setattr("generation.method.batching.CPU_BATCH_BYTES", 4_000_000)
    vae, sizes = copy.copy(captions), []
    vae.output = lambda states: sizes.append(len(states)) or captions.output(states)
    for max_tokens, rows in ((30, 22), (120, 6)):
        sizes.clear()
        vae.decode(captions.encode(SENTENCES * 22), max_tokens=max_tokens)
        assert max(sizes) == rows


def test_a_gpu_that_torch_cannot_compute_on_gives_a_warning_and_the_cpu(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "zeros", no_kernel)
    with pytest.warns(UserWarning, match="no kernel image"):
        assert choose_device(None).type == "cpu"


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_direction_on_the_gpu_can_be_explored(captions):
    start, end = captions.encode(SENTENCES[:2])
    assert explore(captions, SENTENCES[0], (end - start).cuda(), [1]) == [SENTENCES[1].lower()]
