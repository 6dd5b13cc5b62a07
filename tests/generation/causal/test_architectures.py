import json

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, pipeline

from generation.causal import load
from tests.support.language_models import ATTENTION, COMMON, GROUPED, save_small_model, written_with_a_plain_hook

PROMPTS = ["The", "The hotel was", "Yesterday, after a long and tiring walk, I went to the", "She said"]
# The path of the blocks, and the settings of a small one.
ARCHITECTURES = {
    "gpt2": ("transformer.h", {"n_head": 4}),
    "llama": ("model.layers", GROUPED),
    "qwen3": ("model.layers", GROUPED),
    "mistral": ("model.layers", GROUPED | {"sliding_window": 4}),
    "gemma2": (
        "model.layers",
        GROUPED | {"sliding_window": 4, "final_logit_softcapping": 3.0, "attn_logit_softcapping": None},
    ),
    "mixtral": ("model.layers", GROUPED | {"num_local_experts": 3}),
    "gpt_neox": ("gpt_neox.layers", ATTENTION),
    "gpt_neo": ("transformer.h", {"num_heads": 4, "attention_types": [[["local"], 3]], "window_size": 4}),
    "opt": (
        "model.decoder.layers",
        {"num_attention_heads": 4, "ffn_dim": 64, "word_embed_proj_dim": 16, "init_std": 0.3},
    ),
    "bloom": ("transformer.h", {"n_head": 4}),
    "falcon": ("transformer.h", {"num_attention_heads": 4}),
    "mpt": ("transformer.blocks", {"n_heads": 4}),
    "mamba": ("backbone.layers", {"state_size": 4}),
    "lfm2": ("model.layers", ATTENTION | {"num_key_value_heads": 2, "layer_types": ["conv", "full_attention", "conv"]}),
    "openai-gpt": ("transformer.h", {"n_head": 4}),  # it has no cache
}


def assert_writes_as_a_plain_hook(folder, blocks, layer, max_tokens=8):
    ours = load(folder, layer=layer, precision="float32", device="cpu")
    plain = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
    tokenizer = AutoTokenizer.from_pretrained(folder)
    assert bool(ours.network.cache_name) == (plain.config.model_type != "openai-gpt")
    assert ours.network.block_name == f"{blocks}.{layer}"
    directions = torch.nn.functional.normalize(torch.randn(len(PROMPTS), ours.width, generator=torch.manual_seed(1)))
    shifts = directions * ours.activations(PROMPTS).median_norm

    def expected(prompt, shift):
        block = plain.get_submodule(f"{blocks}.{layer}")
        ids = tokenizer(prompt).input_ids
        written = written_with_a_plain_hook(plain, block, ids, shift, max_tokens, [tokenizer.eos_token_id])
        return tokenizer.decode(written, clean_up_tokenization_spaces=False)

    steered = list(map(expected, PROMPTS, shifts))
    unsteered = [expected(prompt, None) for prompt in PROMPTS]
    assert steered != unsteered
    # Enough rows that some leave the batch before the others.
    together = ours.write(PROMPTS * 4, torch.cat([shifts, 0 * shifts] * 2), max_tokens=max_tokens)
    assert together == (steered + unsteered) * 2
    assert ours.write(PROMPTS[2:3], shifts[2:3], max_tokens=max_tokens) == steered[2:3]


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_any_architecture_writes_as_under_a_plain_hook(tmp_path, kind):
    blocks, settings = ARCHITECTURES[kind]
    assert_writes_as_a_plain_hook(save_small_model(tmp_path, kind, **settings), blocks, layer=1)


def test_a_multimodal_wrapper_is_steered_in_its_language_model(tmp_path):
    vision = {"hidden_size": 64, "num_hidden_layers": 6, "num_attention_heads": 2, "image_size": 8, "patch_size": 4}
    config = AutoConfig.for_model(
        "gemma3", text_config=COMMON | GROUPED, vision_config=vision, mm_tokens_per_image=4, initializer_range=0.3
    )
    assert_writes_as_a_plain_hook(save_small_model(tmp_path, config=config), "model.language_model.layers", layer=1)


@pytest.mark.parametrize(
    ("name", "blocks"),
    [
        ("openai-community/gpt2", "transformer.h"),
        ("EleutherAI/pythia-70m-deduped", "gpt_neox.layers"),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "model.layers"),
    ],
)
def test_a_trained_model_writes_as_under_a_plain_hook(downloaded, name, blocks):
    assert_writes_as_a_plain_hook(downloaded(name), blocks, layer=3, max_tokens=5)


def test_a_published_sentiment_vector_moves_a_classifiers_sentiment(downloaded, shared):
    lm = load(downloaded("openai-community/gpt2"), layer=5, precision="float32", device="cpu")
    classify = pipeline(
        "sentiment-analysis", str(downloaded("distilbert/distilbert-base-uncased-finetuned-sst-2-english"))
    )
    file = shared / "steering/files/gpt2-sentiment/das_simple_train_ADJ_layer6.json"
    vector = torch.nn.functional.normalize(torch.tensor(json.loads(file.read_text())), dim=0)
    prompts = ["The hotel was", "I thought the film was", "The food here is", "My week has been"] * 4

    def positive_share(length):
        written = lm.write(prompts, length * vector.expand(len(prompts), -1), top_p=0.9, temperature=0.7, max_tokens=10)
        return sum(result["label"] == "POSITIVE" for result in classify(written)) / len(written)

    assert positive_share(-30) > positive_share(30) + 0.5
