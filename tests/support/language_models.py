"""Small random language models, and the plainest way to steer one."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from generation.inputs.checkpoints import STARTER

WIDTH = 32
LAYERS = 3
VOCABULARY = 400
CHAT = "{% for turn in messages %}User: {{ turn.content }}\n{% endfor %}{% if add_generation_prompt %}Reply:{% endif %}"
COMMON = {
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "num_hidden_layers": LAYERS,
    "bos_token_id": 0,
    "eos_token_id": 0,
    "pad_token_id": 0,
    "initializer_range": 0.3,
}
ATTENTION = {"num_attention_heads": 4, "intermediate_size": 64, "max_position_embeddings": 96}
GROUPED = {**ATTENTION, "num_key_value_heads": 2, "head_dim": 8}


def small_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY, special_tokens=["<end>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train([str(STARTER / "openings.txt")], trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>", chat_template=CHAT)


def save_small_model(folder, kind="llama", config=None, **settings):
    torch.manual_seed(0)
    config = config or AutoConfig.for_model(kind, **COMMON | (settings or GROUPED))
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    small_tokenizer().save_pretrained(folder)
    return folder


@torch.no_grad()
def written_with_a_plain_hook(model, block, ids, shift, max_tokens, end_tokens):
    """One prompt alone, read whole at every step."""

    def add_shift(_block, _inputs, output):
        stream = (output if torch.is_tensor(output) else output[0]).clone()
        stream[:, 1:] += shift
        return stream if torch.is_tensor(output) else type(output)([stream, *output[1:]])

    written = []
    hook = None if shift is None else block.register_forward_hook(add_shift)
    while len(written) < max_tokens:
        token = model(input_ids=torch.tensor([ids + written]), use_cache=False).logits[0, -1].argmax().item()
        if token in end_tokens:
            break
        written.append(token)
    if hook:
        hook.remove()
    return written
