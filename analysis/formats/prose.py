"""Running text, once for Markdown and for LaTeX."""

import re
from dataclasses import dataclass

from analysis.formats.latex_text import latex_text
from analysis.formats.plain import markdown_text

# A word of more characters, such as an address with a commit's hash, could stick out of a column.
LONGEST_WORD = 20


@dataclass(frozen=True)
class Heading:
    text: str
    depth: int


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Caution:
    text: str


@dataclass(frozen=True)
class Items:
    texts: list[str]


Block = Heading | Paragraph | Caution | Items
Document = list[Block]


def prose_as_markdown(document: Document) -> str:
    return "\n\n".join(map(_markdown, document)) + "\n"


def prose_as_latex(document: Document) -> str:
    """For \\input within a section. It needs no package."""
    return "\n\n".join([r"\begingroup\sloppy", *map(_latex, document), r"\endgroup"]) + "\n"


def _markdown(block: Block) -> str:
    match block:
        case Heading(text, depth):
            return f"{'#' * depth} {markdown_text(text)}"
        case Caution(text):
            return f"**{markdown_text(text)}**"
        case Items(texts):
            return "\n".join(f"- {markdown_text(text)}" for text in texts)
        case Paragraph(text):
            return markdown_text(text)


def _latex(block: Block) -> str:
    match block:
        case Heading(text):
            return rf"\paragraph{{{_breakable(text)}.}}"
        case Caution(text):
            return rf"\textbf{{{_breakable(text)}}}"
        case Items(texts):
            return "\n".join([r"\begin{itemize}", *(rf"\item {_breakable(text)}" for text in texts), r"\end{itemize}"])
        case Paragraph(text):
            return _breakable(text)


def _breakable(text: str) -> str:
    words = []
    for word in text.split():
        pieces = re.findall(".{1,8}", word) if len(word) > LONGEST_WORD else [word]
        words.append(r"\allowbreak{}".join(map(latex_text, pieces)))
    return " ".join(words)
