from typing import Any

from django.db import migrations


def free_finishers_tasks(apps: Any, schema_editor: Any) -> None:
    """What a crowd's finishers had not answered moves to seats of its own, where the next arrival can take it."""
    Seat = apps.get_model("annotation", "Seat")
    for seat in list(Seat.objects.filter(annotator__finished_at__isnull=False)):
        rest = seat.assignments.filter(task__direction__isnull=False).exclude(status="answered")
        if rest.exists():
            rest.update(seat=Seat.objects.create(round_id=seat.round_id, is_spare=True))


class Migration(migrations.Migration):
    dependencies = [("annotation", "0009_fair_crowds")]
    operations = [migrations.RunPython(free_finishers_tasks, migrations.RunPython.noop)]
