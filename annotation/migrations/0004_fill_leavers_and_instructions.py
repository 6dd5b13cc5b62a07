import hashlib
from typing import Any

from django.db import migrations

# The instruction that releases 0.1.0 and 0.2.0 bundled.
BUNDLED_INSTRUCTION = "38bf4510ad7ae16f7f319d9897137e0e414aabf1223cb7a4e4fc2649fd18d983"
OUR_CATEGORY = ", which is a word-level property"


def fill(apps: Any, schema_editor: Any) -> None:
    for round in apps.get_model("annotation", "Round").objects.all():
        digest = hashlib.sha256(round.instruction.strip().encode()).hexdigest()
        # The study now holds the wording as it stands.
        first = {key: round.study[key] for key in ("instruction", "categories")}
        own = "" if digest == BUNDLED_INSTRUCTION else round.instruction
        present = {"instruction": own, "categories": round.categories}
        if present != first:
            round.study |= present
            round.provenance["first_wording"] = first
            round.save(update_fields=["study", "provenance"])

        log = set(round.events.filter(text__endswith=" left the panel.").values_list("text", flat=True))
        for person in round.annotators.filter(seat=None, kept_seat=None):
            person.has_left = f"annotator-{person.number:02} left the panel." in log
            person.save(update_fields=["has_left"])

    practice = apps.get_model("annotation", "Task").objects.filter(direction=None, feedback__contains=OUR_CATEGORY)
    for task in practice.select_related("round"):
        if "changes_object_properties" not in [category["name"] for category in task.round.categories]:
            task.feedback = task.feedback.replace(OUR_CATEGORY, "")
            task.save(update_fields=["feedback"])

    apps.get_model("annotation", "Answer").objects.filter(seconds__lt=0).update(seconds=None)


class Migration(migrations.Migration):
    dependencies = [("annotation", "0003_leavers_mail_and_forms")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
