import time

from annotation.errors import Refused
from annotation.management.base import progress_bar
from annotation.models import Round
from evalsite.processes import Supervisor
from generation.status import generation_status, review


def wait_for_generation(round: Round, supervisor: Supervisor) -> None:
    """Show progress until the round is ready, starting a worker whenever none is alive."""
    if round.state != Round.State.GENERATING:
        return
    with progress_bar() as bar:
        row, told = bar.add_task("starting a worker", total=1), -1
        while (status := generation_status(round)).state == "generating":
            if not status.workers:
                supervisor.start_worker()
            supervisor.restart_dead()
            bar.update(
                row, completed=status.share_done, description=", ".join(status.running) or "waiting for a worker"
            )
            if not bar.console.is_terminal and told < (tenth := int(10 * status.share_done)):
                bar.console.print(f"Generating {round.name}: {status.share_done:.0%}")
                told = tenth
            time.sleep(0.25)
        if status.state != "finished":
            cause = status.failures[0] if status.failures else "an admin cancelled it"
            raise Refused(f"Generation stopped; the same command tries again. {cause}")
        bar.update(row, completed=1, description="done")
    round.refresh_from_db()
    for warning in review(round).warnings:
        bar.console.print(f"Note: {warning}", markup=False, highlight=False, soft_wrap=True)
