from argparse import ArgumentParser
from typing import Any

from annotation.errors import Refused
from annotation.judges.judging import Progress, judge_round, remove_judge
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
        choice = parser.add_mutually_exclusive_group(required=True)
        choice.add_argument("--url", help="an OpenAI-compatible base, such as http://127.0.0.1:8080/v1")
        choice.add_argument("--remove", action="store_true", help="delete the judge of that name, and its answers")
        parser.add_argument("--retry-invalid", action="store_true", help="ask again where no reply was valid")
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
        if options["remove"]:
            remove_judge(found, model, actor=base.ACTOR)
            self.stdout.write(f"The judge {model} and its answers are gone from {found.name}.")
            return
        server = Server(
            url, model, reply_schema(found.rules), max_tokens=options["max_tokens"], timeout=options["timeout"]
        )
        with base.progress_bar(f"Judging {found.name}") as show:

            def report(progress: Progress) -> None:
                show(progress.done / progress.total, str(progress))

            progress = judge_round(
                found,
                server,
                at_once=concurrency,
                limit=limit,
                report=report,
                actor=base.ACTOR,
                retry_invalid=options["retry_invalid"],
            )
        rest = " The same command without --limit asks the rest." if progress.done < progress.total else ""
        self.stdout.write(f"{progress.judge} has been asked {progress}. Its answers are model-labelled.{rest}")
        if progress.invalid:
            self.stdout.write(
                f"The commonest fault: {progress.commonest_fault} --retry-invalid asks those tasks again."
            )
