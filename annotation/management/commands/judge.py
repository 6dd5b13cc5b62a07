from argparse import ArgumentParser
from typing import Any

from annotation.errors import Refused
from annotation.judges.judging import Progress, judge_round
from annotation.judges.prompting import reply_schema
from annotation.judges.server import KEY_VARIABLE, Server
from annotation.lib.names import is_visible
from annotation.management import base
from annotation.rounds.lifecycle import find_round

MOST_AT_ONCE = 256


class Command(base.Command):
    help = f"Have a language model answer a round's tasks, apart from its people. A key goes in {KEY_VARIABLE}."
    uses_secret = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("round")
        parser.add_argument("--model", required=True, help="its name on the server")
        parser.add_argument("--url", required=True, help="an OpenAI-compatible base, such as http://127.0.0.1:8080/v1")
        parser.add_argument("--limit", type=int, metavar="N", help="ask only this many more tasks")
        parser.add_argument("--concurrency", type=int, default=16, help="tasks at once (default: 16)")
        parser.add_argument(
            "--max-tokens", type=int, default=2000, help="of a reply, with any thinking (default: 2000)"
        )
        parser.add_argument("--timeout", type=float, default=120, help="seconds for a reply (default: 120)")

    def handle(self, round: str, model: str, url: str, limit: int | None, concurrency: int, **options: Any) -> None:
        if not is_visible(model) or len(model) > 200:
            raise Refused("--model must be one line of at most 200 characters.")
        if not 1 <= concurrency <= MOST_AT_ONCE:
            raise Refused(f"--concurrency must be from 1 to {MOST_AT_ONCE}.")
        if not all(value is None or value > 0 for value in (limit, options["max_tokens"], options["timeout"])):
            raise Refused("--limit, --max-tokens and --timeout must be above 0.")
        found = find_round(round)
        server = Server(
            url, model, reply_schema(found.rules), max_tokens=options["max_tokens"], timeout=options["timeout"]
        )
        with base.progress_bar(f"Judging {found.name}") as show:

            def report(progress: Progress) -> None:
                show(progress.done / progress.total, str(progress))

            progress = judge_round(found, server, at_once=concurrency, limit=limit, report=report, actor=base.ACTOR)
        rest = " The same command without --limit asks the rest." if progress.done < progress.total else ""
        self.stdout.write(f"{progress.judge} has been asked {progress}. Its answers are model-labelled.{rest}")
