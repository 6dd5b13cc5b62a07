"""What an admin can do to a round. The pages, `manage_round` and the API all come through `perform`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from annotation.errors import Conflict, Refused
from annotation.lib.phrases import counted
from annotation.links import crowd_link, personal_link
from annotation.models import Annotator, Round
from annotation.panel import crowd, erasure, exclusion, mailing, people, seats
from annotation.panel.progress import round_progress
from annotation.rounds import lifecycle
from annotation.rounds.drafts import delete_round
from annotation.rounds.opening import open_round
from annotation.rounds.simulation import simulate
from generation.jobs.planning import cancel_generation, retry_generation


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
        return cls(
            round,
            actor,
            annotator=details.get("annotator") or "",
            name=details.get("name") or "",
            email=details.get("email"),
            reason=details.get("reason") or "",
        )

    @property
    def person(self) -> Annotator:
        if not self.annotator:
            raise Refused("This action needs an annotator.")
        return people.find_person(self.round, self.annotator)


def _cancel(order: Order) -> str:
    cancel_generation(order.round, actor=order.actor)
    return "Generation is cancelled."


def _retry(order: Order) -> str:
    retry_generation(order.round, actor=order.actor)
    return "Generation carries on." if order.round.state == Round.State.GENERATING else "Generation has finished."


def _simulate(order: Order) -> str:
    return f"{simulate(order.round, actor=order.actor).name} holds the simulated answers."


def _open(order: Order) -> str:
    round = order.round
    lifecycle.require_real(round)
    open_round(round, actor=order.actor)
    if round.state != Round.State.OPEN:
        raise Conflict(f"{round.name} was opened before, and is now {round.state}. To take answers again, resume it.")
    return "The round is open."


def _pause(order: Order) -> str:
    lifecycle.move_round(order.round, "pause", actor=order.actor)
    return "The round is paused."


def _resume(order: Order) -> str:
    lifecycle.move_round(order.round, "resume", actor=order.actor)
    return "The round is open."


def _close(order: Order) -> str:
    lifecycle.move_round(order.round, "close", actor=order.actor)
    crowd.finish_without_checks(order.round)
    progress = round_progress(order.round)
    if not progress.waiting:
        return "The round is closed."
    return f"The round is closed, with {progress.waiting:,} of its {counted(progress.needed, 'answer')} missing."


def _delete(order: Order) -> str:
    delete_round(order.round, typed_name=order.name)
    return "The round is deleted."


def _email(order: Order) -> str:
    return mailing.email_links(order.round, [order.person] if order.annotator else None, actor=order.actor)


def _newcomer(order: Order) -> str:
    person = seats.add_newcomer(order.round, actor=order.actor, name=order.name, email=order.email or "")
    unsent = "" if mailing.has_been_emailed(person) else ", and has not been emailed yet"
    return f"{person.name} has the free seat{unsent}. Their link: {personal_link(person)}"


def _share(order: Order) -> str:
    return seats.share_free_tasks(order.round, actor=order.actor)


def _rename(order: Order) -> str:
    person = order.person
    people.rename(person, order.name or person.name, person.email if order.email is None else order.email)
    return "Saved."


def _revoke(order: Order) -> str:
    people.revoke_link(order.person, actor=order.actor)
    return "The link no longer works."


def _reissue(order: Order) -> str:
    people.reissue_link(order.person, actor=order.actor)
    return f"The old link no longer works. The new one: {personal_link(order.person)}"


def _reissue_open_link(order: Order) -> str:
    people.reissue_open_link(order.round, actor=order.actor)
    return f"The old open link no longer works. The new one: {crowd_link(order.round)}"


def _leave(order: Order) -> str:
    seats.release(order.person, actor=order.actor)
    if order.round.rules.crowd and not order.person.finished_at:
        return "Their seat is free. Whoever takes it does all of it, and their answers are then set aside."
    return "Their answers stay, and any other tasks of theirs are free."


def _return(order: Order) -> str:
    seats.bring_back(order.person, actor=order.actor)
    return "They have their seat again."


def _remove(order: Order) -> str:
    person = order.person
    seats.remove(person, actor=order.actor)
    if order.round.rules.crowd and not person.finished_at:
        return "Their name and link are gone. Their answers are set aside once someone takes over their seat."
    return "Their name, address and link are gone; their answers stay."


def _erase(order: Order) -> str:
    erasure.erase(order.person, typed_name=order.name, actor=order.actor)
    return (
        "Their answers and identity are erased, and their tasks are free. Earlier backups and exports still hold them."
    )


def _exclude(order: Order) -> str:
    exclusion.exclude(order.person, order.reason, actor=order.actor)
    return "Their answers are set aside, and all their tasks are free."


def _readmit(order: Order) -> str:
    return exclusion.readmit(order.person, actor=order.actor)


# Each returns what to tell the admin.
ACTIONS: dict[str, Callable[[Order], str]] = {
    "cancel": _cancel,
    "retry": _retry,
    "simulate": _simulate,
    "open": _open,
    "pause": _pause,
    "resume": _resume,
    "close": _close,
    "delete": _delete,
    "email": _email,
    "newcomer": _newcomer,
    "share": _share,
    "rename": _rename,
    "revoke": _revoke,
    "reissue": _reissue,
    "reissue-open-link": _reissue_open_link,
    "leave": _leave,
    "return": _return,
    "remove": _remove,
    "erase": _erase,
    "exclude": _exclude,
    "readmit": _readmit,
}


def perform(action: str, order: Order) -> str:
    if action not in ACTIONS:
        raise Refused(f"There is no action {action!r}. The actions are: {', '.join(ACTIONS)}.")
    return ACTIONS[action](order)
