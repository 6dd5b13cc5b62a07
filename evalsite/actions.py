"""What an admin can do to a round. The pages, `manage_round` and the API all come through `perform`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from annotation.errors import Conflict, Refused
from annotation.lib.phrases import counted
from annotation.links import crowd_link, personal_link
from annotation.models import Annotator, Round
from annotation.panel import exclusion, mailing, people, seats
from annotation.panel.progress import round_progress
from annotation.rounds import lifecycle
from annotation.rounds.drafts import delete_round
from annotation.rounds.opening import open_round
from annotation.rounds.simulation import simulate
from generation.jobs.planning import cancel_generation, retry_generation

DETAILS = ("annotator", "name", "email", "reason")


@dataclass(frozen=True)
class Order:
    round: Round
    actor: str
    annotator: str
    name: str
    email: str | None  # None leaves it as it is
    reason: str

    @classmethod
    def of(cls, round: Round, actor: str, details: Mapping[str, Any]) -> "Order":
        if faulty := [key for key in DETAILS if not isinstance(details.get(key), str | None)]:
            raise Refused(f"{faulty[0]} must be text.")
        annotator, name, email, reason = map(details.get, DETAILS)
        return cls(round, actor, annotator or "", name or "", email, reason or "")

    @property
    def person(self) -> Annotator:
        if not self.annotator:
            raise Refused("This action needs an annotator.")
        return people.find_person(self.round, self.annotator)


def _retry(order: Order) -> str:
    retry_generation(order.round, actor=order.actor)
    return "Generation carries on." if order.round.state == Round.State.GENERATING else "Generation has finished."


def _open(order: Order) -> None:
    round = order.round
    lifecycle.require_real(round)
    open_round(round, actor=order.actor)
    if round.state != Round.State.OPEN:
        raise Conflict(f"{round.name} was opened before, and is now {round.state}. To take answers again, resume it.")


def _close(order: Order) -> str:
    lifecycle.move_round(order.round, "close", actor=order.actor)
    progress = round_progress(order.round)
    if not progress.waiting:
        return "The round is closed."
    return f"The round is closed, with {progress.waiting:,} of its {counted(progress.needed, 'answer')} missing."


def _newcomer(order: Order) -> str:
    person = seats.add_newcomer(order.round, actor=order.actor, name=order.name, email=order.email or "")
    unsent = "" if mailing.has_been_emailed(person) else ", and has not been emailed yet"
    return f"{person.name} has the free seat{unsent}. Their link: {personal_link(person)}"


def _rename(order: Order) -> None:
    person = order.person
    people.rename(person, order.name or person.name, person.email if order.email is None else order.email)


def _reissue(order: Order) -> str:
    people.reissue_link(order.person, actor=order.actor)
    return f"The old link no longer works. The new one: {personal_link(order.person)}"


def _reissue_open_link(order: Order) -> str:
    people.reissue_open_link(order.round, actor=order.actor)
    return f"The old open link no longer works. The new one: {crowd_link(order.round)}"


def _email(order: Order) -> str:
    return mailing.email_links(order.round, [order.person] if order.annotator else None, actor=order.actor)


# Each action, and what to say after it if it returns nothing.
ACTIONS: dict[str, tuple[Callable[[Order], str | None], str]] = {
    "cancel": (lambda o: cancel_generation(o.round, actor=o.actor), "Generation is cancelled."),
    "retry": (_retry, ""),
    "simulate": (lambda o: f"{simulate(o.round, actor=o.actor).name} holds the simulated answers.", ""),
    "open": (_open, "The round is open."),
    "pause": (lambda o: lifecycle.move_round(o.round, "pause", actor=o.actor), "The round is paused."),
    "resume": (lambda o: lifecycle.move_round(o.round, "resume", actor=o.actor), "The round is open."),
    "close": (_close, ""),
    "delete": (lambda o: delete_round(o.round, typed_name=o.name), "The round is deleted."),
    "email": (_email, ""),
    "newcomer": (_newcomer, ""),
    "share": (lambda o: seats.share_free_tasks(o.round, actor=o.actor), ""),
    "rename": (_rename, "Saved."),
    "revoke": (lambda o: people.revoke_link(o.person, actor=o.actor), "The link no longer works."),
    "reissue": (_reissue, ""),
    "reissue-open-link": (_reissue_open_link, ""),
    "leave": (
        lambda o: seats.release(o.person, actor=o.actor),
        "Their answers stay, and any other tasks of theirs are free.",
    ),
    "return": (lambda o: seats.bring_back(o.person, actor=o.actor), "They have their seat again."),
    "remove": (
        lambda o: seats.remove(o.person, actor=o.actor),
        "Their name, address and link are gone; their answers stay.",
    ),
    "exclude": (
        lambda o: exclusion.exclude(o.person, o.reason, actor=o.actor),
        "Their answers are set aside, and all their tasks are free.",
    ),
    "readmit": (lambda o: exclusion.readmit(o.person, actor=o.actor), ""),
}


def perform(action: str, order: Order) -> str:
    if action not in ACTIONS:
        raise Refused(f"There is no action {action!r}. The actions are: {', '.join(ACTIONS)}.")
    act, outcome = ACTIONS[action]
    return act(order) or outcome
