from argparse import ArgumentParser
from typing import Any

from annotation.accounts import add_user, disable_user, password_link
from annotation.links import TOKEN, secret_of
from annotation.management import base
from annotation.models import User


class Command(base.Command):
    help = "Add a user, or change one, and print a link at which they set their password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        choice = parser.add_mutually_exclusive_group(required=True)
        choice.add_argument("--role", choices=User.Role.values)
        choice.add_argument("--disable", action="store_true", help="end their password, sessions and token")
        parser.add_argument("--token", action="store_true", help="print their API token instead of the link")

    def handle(self, name: str, role: str | None, token: bool, **_: Any) -> None:
        if role is None:
            disable_user(name)
            self.stdout.write(f"{name} can no longer sign in.")
        else:
            user = add_user(name, role)
            self.stdout.write(secret_of(user, TOKEN) if token else password_link(user))
