"""What all commands share: one clear message on failure, a migrated database, and progress on standard error."""

import fcntl
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from annotation.errors import Refused

ACTOR = "the command line"


class Command(BaseCommand):
    requires_system_checks = ()
    uses_database = True
    suppressed_base_arguments = {  # noqa: RUF012
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--no-color",
        "--force-color",
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            if self.uses_database:
                migrate_if_needed()
            return super().execute(*args, **options)
        except (Refused, OSError) as error:
            raise CommandError(str(error)) from error
        except OperationalError as error:
            raise CommandError(f"The database cannot be used: {str(error).splitlines()[0]}") from error
        except KeyboardInterrupt:
            raise CommandError("Stopped. The same command carries on from here.", returncode=130) from None


def migrate_if_needed() -> None:
    with (settings.HOME / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes the share done and what is happening. A log file gets a line for each tenth."""
    from rich import progress
    from rich.console import Console

    console, told = Console(stderr=True), -1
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
