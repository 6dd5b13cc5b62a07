"""The few templates that draw hundreds of cells. Django's own are too slow for those."""

import re
from functools import cache
from typing import Any

from django.conf import settings
from jinja2 import Environment, FileSystemLoader

from annotation.lib.words import direction_of


@cache
def macros_of(name: str) -> Any:
    loader = FileSystemLoader(settings.TEMPLATES_FOLDER / "jinja")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"direction_of": direction_of, "line_runs": re.compile(r"\n+|[^\n]+").findall}
    return environment.get_template(f"{name}.jinja").module
