import json
import pickle
import shutil
from dataclasses import replace

import pytest
import torch

from annotation.errors import Refused
from generation.inputs.checkpoints import find_checkpoint
from generation.latent import Vae, load
from generation.latent.loading import read_checkpoint, write_checkpoint
from generation.method.sampling import group_shape, sample_nucleus, stream_keys


@pytest.fixture(scope="module")
def release(shared):
    return shared / "optimus/reference/checkpoint-31250"


@pytest.fixture(scope="module")
def expected(release):
    return json.loads((release.parent / "expected.json").read_text())


@pytest.fixture(scope="module")
def vae(release):
    return load(release, precision="float32", device="cpu")


@pytest.fixture
def copy(release, tmp_path):
    folder = shutil.copytree(release, tmp_path / "copy", copy_function=shutil.copyfile)
    for path in (folder, *folder.iterdir()):
        path.chmod(0o755)
    return folder


def without_end(case):
    return case["token_ids"][:-1] if case["ended_with_eos"] else case["token_ids"]


def log_probabilities(vae, z, ids):
    return vae.network.logits(torch.tensor([z]), torch.tensor([ids]))[0].log_softmax(dim=1)


def test_ids_posteriors_and_likelihoods_are_the_originals(vae, expected):
    texts = [case["text"] for case in expected["encode"]]
    assert vae.tokenizers.encoder_ids(texts) == [case["encoder_ids"] for case in expected["encode"]]
    assert vae.tokenizers.decoder_ids(texts) == [case["decoder_ids"] for case in expected["encode"]]
    for case, mean in zip(expected["encode"], vae.encode(texts), strict=True):
        assert mean.tolist() == pytest.approx(case["mean"], abs=1e-4)
        log_variance = vae.network.posterior(torch.tensor([case["encoder_ids"]]))[1][0]
        assert log_variance.tolist() == pytest.approx(case["logvar"], abs=1e-4)
        ids = case["decoder_ids"]
        chosen = log_probabilities(vae, case["mean"], ids[:-1])[range(len(ids) - 1), ids[1:]]
        assert -chosen.sum().item() == pytest.approx(case["nll_at_mean"], rel=1e-5)


def test_greedy_decodings_are_the_originals_with_their_first_word(vae, expected):
    latents = [case["z"] for case in expected["decode"]]
    assert vae.decode_ids(latents, max_tokens=20) == [without_end(case) for case in expected["decode"]]
    assert vae.decode(latents, max_tokens=20) == [case["text_keep_first_word"] for case in expected["decode"]]


def test_log_probabilities_are_the_originals(vae, expected):
    for case in (case for case in expected["decode"] if "steps" in case):
        found = log_probabilities(vae, case["z"], [vae.architecture.start_token, *case["token_ids"]])
        for step, row in zip(case["steps"], found, strict=False):
            assert row.topk(5).indices.tolist() == step["top5_ids"]
            assert row.topk(5).values.tolist() == pytest.approx(step["top5_logprobs"], abs=1e-4)


def test_draws_fill_the_originals_nucleus_and_never_leave_it(vae, expected):
    groups, size = group_shape(vae.architecture.decoder.vocabulary)
    for case in expected["nucleus"]:
        logs = log_probabilities(vae, expected["decode"][case["decode_index"]]["z"], [vae.architecture.start_token])[0]
        if case["top_k"]:
            logs[logs < logs.topk(case["top_k"]).values[-1]] = -torch.inf
        chances = torch.nn.functional.pad((logs / case["temperature"]).softmax(0), (0, groups * size - len(logs)))
        rows = chances.view(1, groups, size).expand(600, -1, -1)
        drawn = set(sample_nucleus(rows, case["top_p"], stream_keys(0, torch.arange(600)), 0).tolist())
        assert drawn == set(case["kept_ids"])


def test_each_injection_alone_matches_the_original(release, expected):
    for case in expected["other_modes"]:
        network, tokenizers = read_checkpoint(find_checkpoint(release))
        modes = {"memory_injection": case["latent_as_gpt_memory"], "embedding_injection": case["latent_as_gpt_emb"]}
        network.architecture = replace(network.architecture, **modes)
        z = expected["decode"][case["decode_index"]]["z"]
        assert Vae(network, tokenizers, precision="float32").decode_ids([z], max_tokens=20) == [without_end(case)]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("we do nothing .", "we do nothing."),
        ("they do not know , it 's late !", "they do not know, it's late!"),
        ("the boys ' toys , it ' s said", "the boys ' toys, it's said"),
        ("she does n't mind", "she doesn't mind"),
        ("the 'seven' sisters", "the 'seven' sisters"),
    ],
)
def test_punctuation_is_attached_and_no_word_is_rewritten(vae, written, shown):
    assert vae.tokenizers.texts(vae.tokenizers.decoder_ids([written])) == [shown]


def test_a_sentence_that_never_ends_stops_at_the_last_position(vae, expected):
    lengths = map(len, vae.decode_ids([case["z"] for case in expected["decode"]], max_tokens=1000))
    assert max(lengths) == 63


def test_a_release_survives_being_saved_in_our_format(release, vae, expected, tmp_path):
    write_checkpoint(tmp_path, *read_checkpoint(find_checkpoint(release)), training={})
    texts = [case["text"] for case in expected["encode"]]
    again = load(tmp_path, precision="float32")
    assert again.tokenizers.decoder_ids(texts) == vae.tokenizers.decoder_ids(texts)
    assert torch.allclose(again.encode(texts), vae.encode(texts), atol=0.05)


def test_the_folder_that_a_zip_was_unpacked_into_is_enough(copy, vae):
    assert find_checkpoint(copy.parent).architecture == vae.architecture


def test_the_latent_size_is_read_from_the_weights(copy):
    config = copy / "checkpoint-decoder-31250/config.json"
    config.write_text(config.read_text().replace("latent_size", "unused"))
    assert load(copy).latent_size == 6


def test_loading_never_runs_code(copy, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (copy / "checkpoint-encoder-31250/pytorch_model.bin").write_bytes(pickle.dumps(Payload(), protocol=2))
    with pytest.raises(Refused, match=r"encoder-31250/pytorch_model\.bin .* other than weights"):
        load(copy)
    assert not (tmp_path / "ran").exists()


def test_truncated_foreign_and_missing_files_are_named(copy):
    decoder = copy / "checkpoint-decoder-31250/pytorch_model.bin"
    decoder.write_bytes(decoder.read_bytes()[:50_000])
    with pytest.raises(Refused, match=r"decoder-31250/pytorch_model\.bin is truncated"):
        load(copy)
    torch.save({"conv.weight": torch.zeros(1)}, decoder)
    with pytest.raises(Refused, match="is not OPTIMUS's decoder: it lacks the weight 'wte"):
        load(copy)
    decoder.unlink()
    with pytest.raises(Refused, match="lacks its decoder"):
        load(copy)
