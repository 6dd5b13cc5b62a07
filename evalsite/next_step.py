"""What a round waits for, and what closing it would do."""

from annotation.lib.phrases import counted
from annotation.models import Round
from annotation.panel.progress import RoundProgress, people_at_work


def next_step(round: Round, progress: RoundProgress, *, is_admin: bool) -> str:
    if round.simulated:
        return "Read the report, to see what the real round's will look like."
    if round.state == Round.State.CLOSED:
        return "Read the report, and download its bundle."
    if not is_admin:
        if round.state == Round.State.READY:
            return "An admin opens the round. Until then, you can review its tasks below."
        return (
            "Read the report so far." if progress.waiting else "Read the report. An admin has yet to close the round."
        )
    if round.state == Round.State.READY:
        return "Read the review and the sample tasks below, check the instruction, and then open the round."
    if not progress.waiting and (working := people_at_work(round)):
        return (
            f"Every answer is in, but {counted(working, 'person has', 'people have')} attention checks left. "
            "Wait for them."
        )
    if not progress.waiting:
        return "Every answer is in. Check the panel for careless work, then close the round and read the report."
    if round.state == Round.State.PAUSED:
        return "Resume the round, since nobody can answer while it is paused."
    if progress.unseated or progress.revoked:
        return "Find people for the tasks that have nobody, on the Panel tab."
    links = "the open link" if round.rules.crowd else "each person their link"
    return f"If you have not yet, send {links} from the Panel tab. Then wait for the answers."


def closing_question(round: Round, progress: RoundProgress) -> str:
    sentences = []
    if progress.waiting:
        sentences.append(f"{counted(progress.waiting, 'answer is', 'answers are')} still missing.")
    if working := people_at_work(round):
        sentences.append(f"{counted(working, 'person has', 'people have')} begun and not finished.")
    return " ".join([*sentences, "Annotators will not be able to add or change answers."])
