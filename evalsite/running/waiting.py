import sys
import time

from annotation.errors import Refused
from annotation.management.base import progress_bar
from annotation.models import Round
from evalsite.running.processes import Supervisor
from generation.jobs.status import generation_status
from generation.review import review


def wait_for_generation(round: Round, supervisor: Supervisor) -> None:
    """Show progress until the round is ready, starting a worker whenever none is alive."""
    if round.state != Round.State.GENERATING:
        return
    with progress_bar(f"Generating {round.name}") as show:
        while (status := generation_status(round)).state == "generating":
            if not status.workers:
                supervisor.start_worker()
            supervisor.restart_dead()
            show(status.share_done, ", ".join(status.running) or "waiting for a worker")
            time.sleep(0.25)
        if status.state != "finished":
            cause = status.failures[0] if status.failures else "an admin cancelled it"
            raise Refused(f"Generation stopped; the same command tries again. {cause}")
        show(1, "done")
    round.refresh_from_db()
    for warning in review(round).warnings:
        print(f"Note: {warning}", file=sys.stderr)
