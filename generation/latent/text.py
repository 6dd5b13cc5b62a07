"""Sentences to token ids and back."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

from annotation.errors import Refused
from annotation.lib.texts import storable
from generation.inputs.architecture import Architecture

_DETACHED = re.compile(r" (?=[.,!?]|n't\b|'(?:s|t|m|d|re|ve|ll)\b)")
_SPLIT_CONTRACTION = re.compile(r" ' (?=(?:s|t|m|d|re|ve|ll)\b)")


@dataclass(frozen=True)
class Tokenizers:
    architecture: Architecture
    encoder: Tokenizer
    decoder: Tokenizer

    def encoder_ids(self, sentences: Sequence[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self.encoder.encode_batch_fast([text.strip() for text in sentences])]

    def decoder_ids(self, sentences: Sequence[str]) -> list[list[int]]:
        """Training targets, from the start token to the end token."""
        start = self.architecture.start_token
        end = self.architecture.end_token
        encodings = self.decoder.encode_batch_fast([text.strip() for text in sentences], add_special_tokens=False)
        return [[start, *encoding.ids, end] for encoding in encodings]

    def texts(self, rows: list[list[int]]) -> list[str]:
        texts = [" ".join(storable(text).split()) for text in self.decoder.decode_batch(rows)]
        if self.architecture.attach_punctuation:
            return [_DETACHED.sub("", _SPLIT_CONTRACTION.sub("'", text)) for text in texts]
        return texts


def read_tokenizer(path: Path) -> Tokenizer:
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # tokenizers raises nothing narrower
        raise Refused(f"{path} cannot be read as a tokenizer: {error}") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # a sentence that spells "<EOS>" is only text
    return tokenizer


def batches_of_equal_length(lengths: Sequence[tuple[int, ...]], tokens: int) -> Iterator[list[int]]:
    """Row numbers, in batches of at most about `tokens` tokens whose rows have the same lengths."""
    groups = defaultdict(list)
    for row, length in enumerate(lengths):
        groups[length].append(row)
    for length, rows in sorted(groups.items()):
        count = min(len(rows), -(-len(rows) * max(length) // tokens))
        yield from (rows[start::count] for start in range(count))
