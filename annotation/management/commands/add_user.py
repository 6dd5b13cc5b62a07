from argparse import ArgumentParser
from typing import Any

from annotation.accounts import add_user, change_role, disable_user, password_link
from annotation.errors import Conflict, Refused
from annotation.links import TOKEN, secret_of
from annotation.management import base
from annotation.models import User


class Command(base.Command):
    help = "Add a user, and print a link at which they set their password. Run again, it prints a new link."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--role", choices=User.Role.values, help="a new user's role")
        choice.add_argument("--change-role", choices=User.Role.values, help="give an existing user another role")
        choice.add_argument("--disable", action="store_true", help="end their password, sessions and token")
        parser.add_argument("--token", action="store_true", help="print their API token instead of the link")

    def handle(self, name: str, role: str | None, token: bool, disable: bool, **options: Any) -> None:
        if disable:
            disable_user(name)
            self.stdout.write(f"{name} can no longer sign in.")
            return
        if new_role := options["change_role"]:
            change_role(name, new_role)
            self.stdout.write(f"The role of {name} is now {new_role}.")
            return
        try:
            user = add_user(name, role)
        except Conflict as error:
            raise Conflict(f"{error} Leave out --role for a new link, or use --change-role.") from None
        except Refused as error:
            raise Refused(str(error) if role else f"{error} To add one, give their --role.") from None
        self.stdout.write(secret_of(user, TOKEN) if token else password_link(user))
