"""Marks by which a direction is known again in another round."""

import hashlib

from django.db.models import OuterRef, Subquery, TextField
from django.db.models.functions import Cast
from pydantic_core import from_json, to_json

from annotation.models import Round, Task
from annotation.protocol.provenance import CausalRecord


def direction_identities(round: Round) -> dict[int, str]:
    """Two directions are the same if any of their marks is: of their shift, their first task, or an import's label."""
    first_task = (
        Task.objects.filter(direction=OuterRef("pk")).order_by("number").values(text=Cast("sentences", TextField()))
    )
    directions = round.directions.real().annotate(first_task=Subquery(first_task[:1]))
    places = {}
    for name, record in round.provenance.models.items():
        places[name] = record.hash, record.layer if isinstance(record, CausalRecord) else None
    identities = {}
    fields = ("pk", "model", "vector", "magnitude", "label", "first_task")
    for pk, model, vector, magnitude, label, text in directions.values_list(*fields).iterator(2000):
        marks = []
        if vector:
            marks.append("v" + _digest(f"{places[model]} {magnitude:.3g}".encode() + bytes(vector)))
        elif label is not None:
            marks.append("l" + _digest(str(label).encode()))
        if text:
            marks.append("t" + _digest(to_json(from_json(text))))  # each database spells JSON in its own way
        identities[pk] = " ".join(marks)
    return identities


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]
