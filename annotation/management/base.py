"""What all commands share: one clear message on failure, a migrated database, and progress on standard error."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError, OperationalError, connection

from annotation.errors import Refused
from annotation.startup import RESTORE_DATABASE, prepare_database

ACTOR = "the command line"


class Command(BaseCommand):
    requires_system_checks = ()
    uses_database = True
    uses_secret = True
    suppressed_base_arguments = {  # noqa: RUF012
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--no-color",
        "--force-color",
    }

    def run_from_argv(self, argv: list[str]) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared away, as on Ctrl-C
        super().run_from_argv(argv)

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            if self.uses_database:
                prepare_database(uses_secret=self.uses_secret)
            return super().execute(*args, **options)
        except (Refused, OSError) as error:
            raise CommandError(str(error)) from error
        except OperationalError as error:
            raise CommandError(f"The database cannot be used: {str(error).splitlines()[0]}") from error
        except DatabaseError as error:
            if type(error) is not DatabaseError or connection.vendor != "sqlite":
                raise
            database = connection.settings_dict["NAME"]
            raise CommandError(f"The database {database} is damaged ({error}). {RESTORE_DATABASE}") from error
        except KeyboardInterrupt:
            raise CommandError("Stopped. The same command carries on from here.", returncode=130) from None


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes the share done and what is happening. A log file gets a line for each tenth."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    told = -1
    columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, progress.TextColumn("{task.description}", markup=False), console=console) as bar:
        row = bar.add_task("starting", total=1)

        def show(share: float, activity: str) -> None:
            nonlocal told
            bar.update(row, completed=share, description=activity)
            if not console.is_terminal and told < int(10 * share):
                told = int(10 * share)
                print(f"{title}: {share:.0%}", file=sys.stderr)

        yield show
