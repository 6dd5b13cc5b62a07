import json
import shutil

import pytest
import torch
from transformers import AutoModelForCausalLM

from annotation.errors import Refused
from generation.causal import load
from generation.causal.strength import Gauge, surprise
from tests.support.language_models import WIDTH, written_with_a_plain_hook

PROMPTS = ["The hotel was", "She opened the letter and", "My"]
ZEROS = torch.zeros(len(PROMPTS), WIDTH)


@pytest.fixture(scope="module")
def lm(small_lm):
    return load(small_lm, precision="float32", device="cpu")


@pytest.fixture(scope="module")
def plain(small_lm):
    return AutoModelForCausalLM.from_pretrained(small_lm).requires_grad_(False)


def changed_copy(folder, target, name="config.json", **changes):
    shutil.copytree(folder, target, dirs_exist_ok=True)
    (target / name).write_text(json.dumps(json.loads((folder / name).read_text()) | changes))
    return target


def test_a_text_is_the_mean_of_its_activations_without_the_first(lm, plain):
    assert lm.layer == 1
    for text, row in zip(PROMPTS[:2], lm.represent(PROMPTS), strict=False):
        states = plain(torch.tensor(lm.texts.plain_ids([text])), output_hidden_states=True).hidden_states
        assert row == pytest.approx(states[2][0, 1:].mean(dim=0), abs=1e-3)


def test_an_outlier_token_is_left_out_of_the_mean(lm):
    def inflate(_block, _inputs, stream):
        stream[:, 2] = 1e6

    with lm.network.block.register_forward_hook(inflate):
        assert lm.represent(PROMPTS[1:2]).abs().max() < 1000


def test_a_stream_gives_the_same_text_in_any_company(lm):
    sampling = {"top_p": 0.9, "temperature": 2, "seed": 4, "max_tokens": 6}
    alone = [lm.write([prompt], ZEROS[:1], streams=[row], **sampling)[0] for row, prompt in enumerate(PROMPTS)]
    assert lm.write(PROMPTS * 7, ZEROS.repeat(7, 1), streams=[0, 1, 2] * 7, **sampling) == alone * 7
    assert len(set(lm.write(PROMPTS[:1] * 3, ZEROS, **sampling))) == 3


def test_draws_follow_the_temperature(lm, plain):
    ids = lm.texts.prompt_ids(PROMPTS[:1])
    chance, token = (plain(torch.tensor(ids)).logits[0, -1] / 0.6).softmax(dim=0).max(dim=0)
    drawn = lm.write_ids(ids * 2000, torch.zeros(2000, WIDTH), top_p=1, temperature=0.6, max_tokens=1)
    assert drawn.count([token]) / 2000 == pytest.approx(chance.item(), abs=0.035)


def test_of_the_generation_config_only_the_end_tokens_count(lm, small_lm, tmp_path):
    written = lm.write_ids(lm.texts.prompt_ids(PROMPTS[:1]), ZEROS[:1], max_tokens=6)[0]
    settings = {"eos_token_id": [0, written[3]], "repetition_penalty": 9.0, "suppress_tokens": written[:1]}
    other = load(changed_copy(small_lm, tmp_path, "generation_config.json", **settings), precision="float32")
    expected = lm.texts.tokenizer.decode(written[: written.index(written[3])])
    assert other.continuations(PROMPTS[:1], ZEROS[:1], max_tokens=6) == [(expected, False)]


def test_in_a_chat_each_prompt_is_a_users_turn(lm, small_lm):
    chat = load(small_lm, chat=True, precision="float32", device="cpu")
    assert chat.write(PROMPTS, ZEROS) == lm.write([f"User: {prompt}\nReply:" for prompt in PROMPTS], ZEROS)


def test_the_divergence_is_that_of_the_next_token_under_both_signs(lm, plain):
    shift = torch.randn(WIDTH, generator=torch.manual_seed(0))
    ids = torch.tensor(lm.texts.prompt_ids(["The hotel"], [" was full"]))
    start = len(lm.texts.prompt_ids(["The hotel"])[0])

    def predicted(sign):
        mask = (torch.arange(ids.shape[1]) > 0)[:, None]
        with plain.model.layers[1].register_forward_hook(lambda _, __, stream: stream + sign * shift * mask):
            return plain(ids).logits[0, start - 1 :].log_softmax(dim=1)

    expected = sum((predicted(0).exp() * (predicted(0) - predicted(sign))).sum(dim=1).mean() for sign in (-1, 1)) / 2
    assert Gauge(lm, ["The hotel"], [" was full"], [-1, 1]).divergence(shift) == pytest.approx(
        expected.item(), rel=1e-3
    )
    loss = -predicted(0)[:-1].gather(1, ids[0, start:, None]).sum()
    found = surprise(lm, ["The hotel", "A"], [" was full", ""])
    assert found == [(pytest.approx(loss.item(), rel=1e-3), ids.shape[1] - start), (0, 0)]


@pytest.mark.parametrize("target", [0.01, 0.5, 1.2])
def test_calibration_reaches_its_target_from_a_poor_first_guess(lm, target):
    gauge = Gauge(lm, PROMPTS, lm.write(PROMPTS, ZEROS), [-1, 1])
    vector = torch.eye(WIDTH)[3]
    magnitude, divergence = gauge.calibrate(vector, target, median_norm=3)
    assert divergence == gauge.divergence(magnitude * vector) == pytest.approx(target, rel=0.1)


def test_batches_shrink_to_the_memory_that_there_is(lm, monkeypatch):
    expected = lm.write(PROMPTS * 4, ZEROS.repeat(4, 1))
    monkeypatch.setattr("generation.method.batching.free_bytes", lambda _: 600_000)
    sizes = []
    with lm.network.block.register_forward_hook(lambda _, __, stream: sizes.append(len(stream))):
        assert lm.write(PROMPTS * 4, ZEROS.repeat(4, 1)) == expected
    assert max(sizes) <= 4


def test_a_model_that_cannot_fit_is_refused_with_its_size(small_lm, tmp_path):
    huge = changed_copy(small_lm, tmp_path, hidden_size=2**20, intermediate_size=2**20)
    with pytest.raises(Refused, match=r"million weights, and needs [\d,.]+ GB in float32. The device cpu has"):
        load(huge, precision="float32", device="cpu")


@pytest.mark.parametrize("model_type", ["llama", "homemade"])
def test_a_checkpoints_code_is_never_run(small_lm, tmp_path, model_type):
    own = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    changed_copy(small_lm, tmp_path, model_type=model_type, auto_map=own, _attn_implementation="lab/kernel")
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    if model_type == "llama":
        assert load(tmp_path).width == WIDTH
    else:
        with pytest.raises(Refused, match="own code is never run"):
            load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("removed", "changes", "message"),
    [
        ("model.safetensors", {}, "has no weights"),
        ("tokenizer*", {}, "tokenizer"),
        ("nothing", {"num_hidden_layers": 4}, "lacks weights"),
        ("nothing", {"architectures": ["BertForMaskedLM"]}, "not a causal language model, but BertForMaskedLM"),
    ],
)
def test_an_incomplete_or_foreign_checkpoint_is_named(small_lm, tmp_path, removed, changes, message):
    for path in changed_copy(small_lm, tmp_path, **changes).glob(removed):
        path.unlink()
    with pytest.raises(Refused, match=message):
        load(tmp_path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lm: lm.write("The", ZEROS), "not one string"),
        (lambda lm: lm.write(PROMPTS, ZEROS[:, :5]), r"need the shape \(3, 32\)"),
        (lambda lm: lm.write(PROMPTS, ZEROS / 0), "NaN"),
        (lambda lm: lm.write(PROMPTS, ZEROS, top_p=0.9, temperature=0), "temperature must be above 0"),
        (lambda lm: lm.write(PROMPTS, ZEROS, max_tokens=95), "This model holds 96"),
    ],
)
def test_a_faulty_call_is_named(lm, call, message):
    with pytest.raises(Refused, match=message):
        call(lm)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_writes_as_a_plain_hook_on_the_cpu(small_lm, plain):
    lm = load(small_lm, precision="float32", device="cuda")
    shifts = torch.randn(len(PROMPTS), WIDTH, generator=torch.manual_seed(0))
    rows = lm.texts.prompt_ids(PROMPTS)
    expected = [
        written_with_a_plain_hook(plain, plain.model.layers[1], *row, 8, [0]) for row in zip(rows, shifts, strict=True)
    ]
    assert lm.write_ids(rows, shifts, max_tokens=8) == expected
