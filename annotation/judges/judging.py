"""Having a judge answer a round's tasks, several at once. Each answer is stored as it comes."""

import hashlib
import json
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass

from django.db import IntegrityError

from annotation.errors import Conflict, Invalid, Refused
from annotation.judges.prompting import TRIES, prompt_of, read_reply, task_message
from annotation.judges.server import Messages, Rejected, Server
from annotation.lib.bulk import TURN_ROWS, batches
from annotation.lib.locks import exclusive, writing
from annotation.models import Judge, JudgeAnswer, Round, Task
from annotation.protocol.rules import Rules
from annotation.rounds.lifecycle import log

# Answers that are on their way have been paid for, so they are waited for a little when the rest is given up.
GRACE_SECONDS = 5


@dataclass
class Progress:
    judge: str
    total: int
    done: int  # invalid ones among them
    invalid: int
    tokens: int | None = None  # in this run, as far as the server tells

    def __str__(self) -> str:
        tokens = "" if self.tokens is None else f", {self.tokens:,} tokens used"
        return f"{self.done:,} of {self.total:,} tasks, {self.invalid:,} without a valid reply{tokens}"


@dataclass
class Asked:
    answer: JudgeAnswer
    tokens: int | None


def judge_round(
    round: Round, server: Server, *, at_once: int, limit: int | None, report: Callable[[Progress], None], actor: str
) -> Progress:
    """The same model again carries on. After the wording has been edited, it is another judge."""
    if round.state == Round.State.GENERATING:
        raise Conflict(f"{round.name} is still generating.")
    with exclusive(_digest([round.key, server.model])[:16], wait=False) as is_alone:
        if not is_alone:
            raise Conflict(f"{server.model} is already judging {round.name}, in another process.")
        judge = _judge_of(round, server.model)
        answered = dict(judge.answers.values_list("task", "fault")) if judge.pk else {}
        # By their random keys, so that a few are a sample of all.
        tasks = list(round.tasks.real().order_by("key").values_list("pk", flat=True))
        progress = Progress(judge.name, len(tasks), len(answered), sum(map(bool, answered.values())))
        waiting = [task for task in tasks if task not in answered][:limit]

        def store(asked: Asked) -> None:
            _store(judge, asked.answer, actor)
            progress.done += 1
            progress.invalid += bool(asked.answer.fault)
            if asked.tokens is not None:
                progress.tokens = (progress.tokens or 0) + asked.tokens
            report(progress)

        _ask_all(_tasks(waiting), lambda task: _ask(server, judge.prompt, task, round.rules), store, server, at_once)
    return progress


def _judge_of(round: Round, model: str) -> Judge:
    """A new one is stored only with its first answer, so that a wrong name leaves nothing behind."""
    prompt = prompt_of(round)
    earlier = list(round.judges.filter(model=model))
    name = f"{model} ({len(earlier) + 1})" if earlier else model
    return next(
        (judge for judge in earlier if judge.prompt == prompt),
        Judge(round=round, name=name, model=model, prompt=prompt),
    )


def _tasks(ids: list[int]) -> Iterator[Task]:
    for batch in batches(ids, TURN_ROWS):
        yield from Task.objects.filter(pk__in=batch).order_by("key")


def _ask_all(
    tasks: Iterator[Task], ask: Callable[[Task], Asked], store: Callable[[Asked], None], server: Server, at_once: int
) -> None:
    """Only this thread uses the database. The first task goes alone, to find out what the server takes."""
    results: queue.Queue[Asked | Exception] = queue.Queue()

    def work(task: Task) -> None:
        try:
            results.put(ask(task))
        except Exception as error:
            results.put(error)

    running = 0
    room = 1
    try:
        while True:
            while running < room and (task := next(tasks, None)):
                threading.Thread(target=work, args=[task], daemon=True).start()
                running += 1
            if not running:
                return
            result = results.get()
            running -= 1
            if isinstance(result, Exception):
                raise result
            store(result)
            room = at_once
    finally:
        server.stopping.set()
        with suppress(queue.Empty):
            for _ in range(running):
                if isinstance(result := results.get(timeout=GRACE_SECONDS), Asked):
                    store(result)


def _ask(server: Server, prompt: str, task: Task, rules: Rules) -> Asked:
    first: Messages = [{"role": "system", "content": prompt}, {"role": "user", "content": task_message(task, rules)}]
    asked = Asked(JudgeAnswer(task=task, tries=0, prompt_hash=_digest(first), model=server.model), None)
    answer = asked.answer
    messages = first
    while answer.tries < TRIES:
        answer.tries += 1
        try:
            reply = server.ask(messages)
            answer.raw_reply = reply.text
            answer.model = reply.model
            if reply.tokens is not None:
                asked.tokens = (asked.tokens or 0) + reply.tokens
            judgement = read_reply(reply.text, rules)
        except Rejected as error:
            answer.fault = str(error).replace(server.host, "The server")
        except Invalid as error:
            answer.fault = str(error)
            correction = f"That reply is not valid. {error} Reply again, with one JSON object."
            messages = [
                *first,
                {"role": "assistant", "content": answer.raw_reply[:2000] or "…"},
                {"role": "user", "content": correction},
            ]
        else:
            vars(answer).update(asdict(judgement), fault="")
            break
    return asked


def _store(judge: Judge, answer: JudgeAnswer, actor: str) -> None:
    try:
        with writing():
            if not judge.pk:
                judge.save()
                log(judge.round, actor, f"Added the model judge {judge.name}.")
            answer.judge = judge
            answer.save()
    except IntegrityError:
        raise Refused(f"{judge.round.name} has been deleted.") from None


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
