"""`latentjury`, which is `manage.py` with the project's own commands in front."""

import gc
import os
import sys
from importlib.metadata import version

COMMANDS = {
    "demo": "generate the starter round, serve it, and print everyone's links",
    "serve": "run the site and one worker",
    "worker": "run a worker",
    "add_user": "add an admin or a researcher",
    "create_round": "generate a round from a study file",
    "import_round": "make a round from tasks made elsewhere",
    "invite": "open a round, and print its panel's links",
    "manage_round": "show a round's progress, or pause, close or staff it",
    "simulate": "fill a copy of a round with simulated answers",
    "judge": "have a language model answer a round's tasks, apart from the panel",
    "tables": "print Tables 1 to 4",
    "export_round": "write a round's files to a folder",
    "explore": "move a sentence along a direction",
    "train_vae": "train a model",
    "reconstruct": "pass sentences through a model",
    "backup": "save everything to one file",
    "restore": "read a backup into an empty site",
    "accept_secret": "carry on after the secret key was lost",
}


def main() -> None:
    if sys.argv[1:] in ([], ["-h"], ["--help"], ["help"]):
        listed = "".join(f"  {name:<15}{purpose}\n" for name, purpose in COMMANDS.items())
        print(f"usage: latentjury COMMAND [--help]\n\n{listed}\nDjango's own commands, such as check, work too.")
        return
    if sys.argv[1:] == ["--version"]:
        print(version("latentjury"))
        return
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    collect_rarely()
    try:
        _run_command()
    except KeyboardInterrupt:  # before the command itself has begun
        sys.exit(130)
    gc.freeze()  # or the interpreter would search all that is left for cycles, on its way out


def collect_rarely() -> None:
    """Python searches for cycles after every 700 new objects, which is a fifth of a start-up or of a large import."""
    gc.set_threshold(50_000)


def _run_command() -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    os.environ["DJANGO_SETTINGS_MODULE"] = "evalsite.settings"
    # By default torch's idle threads spin for so long that two workers on the same cores run ten times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    try:
        import evalsite.settings  # noqa: F401 - Django would swallow its errors, and call the command unknown
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"Latent Jury cannot start: {error}")
    execute_from_command_line(["latentjury", *sys.argv[1:]])
