"""Reading a list of people, as it is typed or pasted from a spreadsheet or a mail program."""

import re
from email.utils import parseaddr
from typing import NamedTuple

from annotation.errors import Refused
from annotation.lib.names import name_key

_ADDRESS = re.compile(r'<[^<>@.]*[@.][^<>]*>|(?<![^\s,;<>"()])[^\s,;<>"()@]++@[^\s,;<>"()]++')
# What is left of an address that has lost its @, or gained a space.
_BROKEN_ADDRESS = re.compile(r"@|\w\.(?:com|org|net|edu|gov|[a-z]{2})(?![\w.])")
_HEADINGS = {"name", "names", "full_name", "first_name", "last_name", "surname", "annotator", "participant", "person"}
_HEADINGS |= {"email", "emails", "e_mail", "mail", "address", "email_address", "e_mail_address", "link"}


class Entry(NamedTuple):
    name: str
    email: str


def read_roster(text: str) -> list[Entry]:
    entries: list[Entry] = []
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        cells = {name_key(cell.strip(' "')) for cell in re.split(r"[,;\t]", line)} - {""}
        if not cells or (cells & _HEADINGS and "@" not in line):
            continue
        try:
            entries += _read_line(line)
        except Refused as error:
            raise Refused(f"Line {number}: {error}") from None
    return entries


def _read_line(line: str) -> list[Entry]:
    """The standard library reads each address. It would cut 'Cole, Ben <…>' in two, so the names are cut here."""
    addresses = [parseaddr(found.replace("mailto:", ""))[1] or found for found in _ADDRESS.findall(line)]
    names = [_read_name(text) for text in _ADDRESS.split(line)]
    if len(set(addresses)) <= 1 and len(list(filter(None, names))) <= 1:
        return [Entry("".join(names), addresses[0] if addresses else "")]
    if names.pop():
        raise Refused("there is text on both sides of an address. Put one name and one address on each line.")
    return [Entry(name, address) for name, address in zip(names, addresses, strict=True)]


def _read_name(text: str) -> str:
    name = " ".join(text.split()).removesuffix("(").removeprefix(")").strip(""" ,;"'""")
    if "://" in name:
        raise Refused("it holds a link. Paste only names and addresses.")
    if _BROKEN_ADDRESS.search(name):
        raise Refused(f"{name!r:.80} looks like a mistyped email address.")
    return name
