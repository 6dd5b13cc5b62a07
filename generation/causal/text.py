"""Between text and a causal model's tokens."""

from collections.abc import Sequence
from typing import Any

from annotation.errors import Refused


class Texts:
    def __init__(self, tokenizer: Any, chat: bool) -> None:
        if chat and not tokenizer.chat_template:
            raise Refused("chat is true, but this model's tokenizer has no chat template.")
        self.tokenizer = tokenizer
        self.chat = chat

    def plain_ids(self, texts: Sequence[str]) -> list[list[int]]:
        """With whatever the tokenizer puts first."""
        return self._ids(texts, add_special_tokens=True)

    def prompt_ids(self, prompts: Sequence[str], continuations: Sequence[str] | None = None) -> list[list[int]]:
        endings = continuations or [""] * len(prompts)
        framed = {prompt: self._framed(prompt) for prompt in set(prompts)}
        texts = [framed[prompt] + ending for prompt, ending in zip(prompts, endings, strict=True)]
        return self._ids(texts, add_special_tokens=not self.chat)  # a template brings its own

    def continuation(self, prompt: Sequence[int], written: Sequence[int]) -> str:
        """Decoded behind its prompt, since some tokenizers drop the space at the start of a text."""
        before = self._decode(prompt)
        whole = self._decode([*prompt, *written])
        return whole[len(before) :] if whole.startswith(before) else self._decode(written)

    @property
    def opening_token(self) -> int:
        tokenizer = self.tokenizer
        return next((token for token in (tokenizer.bos_token_id, tokenizer.eos_token_id) if token is not None), 0)

    def _framed(self, prompt: str) -> str:
        if not self.chat:
            return prompt
        turn = [{"role": "user", "content": prompt}]
        return self.tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)

    def _ids(self, texts: Sequence[str], add_special_tokens: bool) -> list[list[int]]:
        distinct = list(dict.fromkeys(texts))
        if not distinct:
            return []
        rows = self.tokenizer(distinct, add_special_tokens=add_special_tokens, verbose=False)["input_ids"]
        by_text = {text: self._without_closing(text, row) for text, row in zip(distinct, rows, strict=True)}
        return [by_text[text] or [self.opening_token] for text in texts]

    def _without_closing(self, text: str, ids: list[int]) -> list[int]:
        """Some tokenizers close every text with the end token, and a prompt must stay open."""
        is_closed = len(ids) > 1 and ids[-1] == self.tokenizer.eos_token_id
        return ids[:-1] if is_closed and not text.endswith(self.tokenizer.eos_token) else ids

    def _decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)
