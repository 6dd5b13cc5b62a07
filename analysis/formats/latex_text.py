"""Any text as LaTeX that compiles under any engine, with no package."""

import unicodedata
from functools import lru_cache

SPECIAL = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # In braces, these are neither an argument of the \\ before them nor part of a ligature.
    **{character: f"{{{character}}}" for character in "[]*-`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "\u2013": "--",
    "\u2014": "---",
    "\u2018": "{`}",
    "\u2019": "'",
    "\u201c": "{``}",
    "\u201d": "''",
    "\u2212": "$-$",
    "\u00d7": r"$\times$",
    "\u00b7": r"$\cdot$",
    "\u2016": r"$\|$",
    "\u2026": r"\ldots{}",
    **dict(
        zip("ßæÆøØłŁœŒ", (f"\\{name}{{}}" for name in ("ss", "ae", "AE", "o", "O", "l", "L", "oe", "OE")), strict=True)
    ),
}
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
GREEK = {
    unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}"): f"$\\{name}$"
    for case, names in (
        ("SMALL", "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"),
        ("SMALL", "upsilon phi chi psi omega"),
        ("CAPITAL", "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"),
    )
    for name in names.split()
}


def spelled_out(text: str) -> str:
    """A character that plain LaTeX has no glyph for becomes its code point, such as [U+4E2D]."""
    letters = unicodedata.normalize("NFC", text)
    return "".join(letter if _escaped(letter) else f"[U+{ord(letter):04X}]" for letter in letters)


@lru_cache(maxsize=4096)  # labels repeat down a table
def latex_text(text: str) -> str:
    return "".join(map(_escaped, spelled_out(text)))


@lru_cache(maxsize=4096)
def _escaped(character: str) -> str:
    """Empty where there is no glyph."""
    if known := SPECIAL.get(character) or GREEK.get(character):
        return known
    if " " <= character <= "~":
        return character
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{base}}}"
    return ""
