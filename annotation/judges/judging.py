"""Having a judge answer a round's tasks, several at once. Each answer is stored as it comes."""

import hashlib
import json
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from statistics import mode

from django.db import IntegrityError

from annotation.errors import Conflict, Invalid, Refused
from annotation.judges.prompting import TRIES, prompt_of, read_reply, task_message
from annotation.judges.server import Messages, Rejected, Server
from annotation.lib.bulk import TURN_ROWS, batches
from annotation.lib.locks import exclusive, writing
from annotation.lib.phrases import counted
from annotation.models import Judge, JudgeAnswer, Round, Task
from annotation.protocol.rules import Rules
from annotation.rounds.lifecycle import log

# Answers that are on their way have been paid for, so they are waited for a little when the rest is given up.
GRACE_SECONDS = 5
CUT_OFF = "The reply was cut off at the limit of tokens, which --max-tokens sets."


@dataclass
class Progress:
    judge: str
    total: int
    done: int  # invalid ones among them
    invalid: int
    tokens: int | None = None  # in this run, as far as the server tells
    commonest_fault: str = ""

    def __str__(self) -> str:
        tokens = "" if self.tokens is None else f", {self.tokens:,} tokens used"
        return f"{self.done:,} of {self.total:,} tasks, {self.invalid:,} without a valid reply{tokens}"


@dataclass
class Asked:
    answer: JudgeAnswer
    tokens: int | None


def judge_round(
    round: Round,
    server: Server,
    *,
    at_once: int,
    limit: int | None,
    report: Callable[[Progress], None],
    actor: str,
    retry_invalid: bool = False,
) -> Progress:
    """The same model again carries on. After the wording has been edited, it is another judge."""
    if round.state == Round.State.GENERATING:
        raise Conflict(f"{round.name} is still generating.")
    with _alone(round, server.model):
        judge = _judge_of(round, server.model)
        answered = dict(judge.answers.values_list("task", "fault")) if judge.pk else {}
        # By their random keys, so that a few are a sample of all.
        tasks = list(round.tasks.real().order_by("key").values_list("pk", flat=True))
        progress = Progress(judge.name, len(tasks), len(answered), sum(map(bool, answered.values())))
        again = []
        if retry_invalid and judge.pk:
            again = list(judge.answers.exclude(fault="").order_by("tries", "pk").values_list("task", flat=True))
        waiting = [*again, *(task for task in tasks if task not in answered)][:limit]

        def store(asked: Asked) -> None:
            _store(judge, asked.answer, actor)
            was_invalid = asked.answer.task_id in answered
            progress.done += not was_invalid
            progress.invalid += bool(asked.answer.fault) - was_invalid
            if asked.tokens is not None:
                progress.tokens = (progress.tokens or 0) + asked.tokens
            report(progress)

        _ask_all(_tasks(waiting), lambda task: _ask(server, judge.prompt, task, round.rules), store, server, at_once)
    if progress.invalid:
        progress.commonest_fault = mode(judge.answers.exclude(fault="").values_list("fault", flat=True))
    return progress


def remove_judge(round: Round, name: str, *, actor: str) -> None:
    """For a trial that went wrong. The log keeps that there was one."""
    judges = list(round.judges.order_by("pk"))
    by_name = {}
    for judge in judges:
        is_first_of_several = judge.name == judge.model and sum(other.model == judge.model for other in judges) > 1
        by_name[f"{judge.name} (1)" if is_first_of_several else judge.name] = judge
    if name not in by_name:
        raise Refused(f"{name!r} does not name one judge of {round.name}. It has: {', '.join(by_name) or 'none'}.")
    judge = by_name[name]
    with _alone(round, judge.model), writing():
        log(round, actor, f"Removed the model judge {name}, and its {counted(judge.answers.count(), 'answer')}.")
        judge.delete()


@contextmanager
def _alone(round: Round, model: str) -> Iterator[None]:
    with exclusive(_digest([round.key, model])[:16], wait=False) as is_alone:
        if not is_alone:
            raise Conflict(f"{model} is already judging {round.name}, in another process.")
        yield


def _judge_of(round: Round, model: str) -> Judge:
    """A new one is stored only with its first answer, so that a wrong name leaves nothing behind."""
    prompt = prompt_of(round)
    earlier = list(round.judges.filter(model=model))
    names = [model, *(f"{model} ({number})" for number in range(2, len(earlier) + 2))]
    name = next(name for name in names if name not in {judge.name for judge in earlier})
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
            answer.fault = CUT_OFF if reply.is_cut_off else str(error)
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
            if invalid := judge.answers.filter(task=answer.task_id).first():
                answer.pk = invalid.pk
                answer.tries += invalid.tries
            answer.save()
    except IntegrityError:
        raise Refused(f"{judge.round.name} has been deleted.") from None


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
