"""What the site knows towards section D of ACL's Responsible NLP checklist, on human annotators."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from analysis.formats.plain import markdown_text
from analysis.public_study import public_study
from annotation.lib.phrases import counted, listed
from annotation.models import Round
from annotation.panel.progress import PersonProgress, panel_progress
from annotation.rounds.effort import money, reward_for

FOR_THE_AUTHORS = "**Only the authors can say:**"


def ethics_text(round: Round, *, keep_names: bool = False) -> str:
    title = f"# Human annotators in the round {markdown_text(round.name)}"
    if round.simulated:
        return f"{title}\n\n**SIMULATED: no person took part, so there is nothing to report.**\n"
    people = panel_progress(round)
    blocks = [title, "The headings follow section D of ACL's Responsible NLP checklist."]
    if round.state != Round.State.CLOSED:
        blocks.append(f"**The round is {round.state}, so these figures can still change.**")
    blocks += [
        *("## D1. Instructions", *_instructions(round)),
        *("## D2. Recruitment and pay", *_recruitment(round, people), *_time_and_pay(round, people)),
        *("## D3. Consent", *_consent(round, people, public_study(round, keep_names=keep_names)["consent"])),
        *("## D4. Ethics review", f"{FOR_THE_AUTHORS} whether a review board approved or exempted the study."),
        "## D5. Who the annotators were",
        "The site asks nothing about its annotators, and exports show them under pseudonyms.",
        f"{FOR_THE_AUTHORS} their demographics, countries and languages.",
        *("## Checks and exclusions", *_exclusions(round, people)),
    ]
    return "\n\n".join(blocks) + "\n"


def _instructions(round: Round) -> list[str]:
    warns = "offensive" in round.instruction
    risk = (
        "It warns that a model's text can be offensive."
        if warns
        else f"{FOR_THE_AUTHORS} whether it warns of all risks."
    )
    return ["instruction.md has the full instruction, and tasks.jsonl the tasks.", risk]


def _recruitment(round: Round, people: Sequence[PersonProgress]) -> list[str]:
    working = [person for person in people if person.mix]
    finished = sum(person.status == "done" for person in working)
    took_part = f"{counted(len(working), 'person', 'people')} gave answers, and {finished} of them finished."
    if not round.rules.crowd:
        return [f"Annotators were invited by personal links. {took_part}", f"{FOR_THE_AUTHORS} how they were chosen."]
    platforms = sorted({person.annotator.platform for person in people} - {""})
    return [
        f"Annotators came by an open link from {listed(platforms) or 'a crowd platform'}. {took_part}",
        f"{FOR_THE_AUTHORS} the platform's screening criteria.",
    ]


def _time_and_pay(round: Round, people: Sequence[PersonProgress]) -> list[str]:
    times = [person.minutes for person in people if person.status == "done" and person.minutes]
    found = []
    if times:
        taken = f"a median of {median(times):.1f} minutes (from {min(times):.1f} to {max(times):.1f})"
        found.append(f"Those who finished took {taken}, counting at most ten minutes for one answer.")
    crowd = round.rules.crowd
    if crowd and crowd.pay_per_hour:
        pay = f"The study set pay at {money(crowd.pay_per_hour, crowd)} an hour."
        if planned := round.provenance.planned_minutes:
            reward = reward_for(planned, crowd.pay_per_hour)
            pay += f" For the {planned:.0f} minutes that were planned, that is {money(reward, crowd)} each."
            if times:
                pay += f" At the median time, it comes to {money(60 * reward / median(times), crowd)} an hour."
        found.append(markdown_text(pay))
    if crowd and crowd.partial_code:
        found.append("People who were cut off were given a code of their own, by which they could be paid.")
    return [*found, f"{FOR_THE_AUTHORS} what was actually paid, and whether that is adequate where annotators live."]


def _consent(round: Round, people: Sequence[PersonProgress], text: str) -> list[str]:
    if not text:
        return ["The site asked for no consent.", f"{FOR_THE_AUTHORS} whether and how it was obtained elsewhere."]
    agreed = sum(bool(person.annotator.consented_at) for person in people)
    return [
        f"Nobody could answer before agreeing to the text below, and {counted(agreed, 'person', 'people')} agreed. "
        "Declining is not recorded.",
        "\n".join(f"> {line}".rstrip() for line in text.splitlines()),
    ]


def _exclusions(round: Round, people: Sequence[PersonProgress]) -> list[str]:
    checks = round.rules.check_count
    sentences = [
        f"Each queue had {counted(checks, 'attention check')}." if checks else "There were no attention checks."
    ]
    flagged = sum(bool(person.flags) for person in people)
    sentences.append(
        f"The site flagged {counted(flagged, 'person', 'people')} for speed, for one answer throughout, or "
        "for a failed check. It excludes nobody by itself."
    )
    statuses = Counter(person.status for person in people)
    sentences.append(f"The organisers excluded {counted(statuses['excluded'], 'person', 'people')} (exclusions.csv).")
    if leavers := sum(
        person.annotator.superseded and person.set_aside > 0 and not person.annotator.exclusion for person in people
    ):
        sentences.append(f"The answers of {counted(leavers, 'person', 'people')} who did not finish were set aside.")
    if erased := round.provenance.erased:
        sentences.append(
            f"All that was stored of {counted(erased, 'person', 'people')} was erased; no count above includes them."
        )
    return [" ".join(sentences)]
