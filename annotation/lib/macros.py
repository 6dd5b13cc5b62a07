"""The few templates that draw hundreds of cells. Jinja runs those about ten times as fast as Django does."""

from functools import cache
from typing import Any

from django.conf import settings
from jinja2 import Environment, FileSystemLoader


@cache
def macros_of(name: str) -> Any:
    loader = FileSystemLoader(settings.TEMPLATES_FOLDER / "jinja")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.get_template(f"{name}.jinja").module
