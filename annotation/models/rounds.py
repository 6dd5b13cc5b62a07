"""A round, its directions and tasks, and its log."""

from functools import cached_property
from typing import Any

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from annotation.models.keys import random_key
from annotation.protocol.forms.concept import turned_over
from annotation.protocol.provenance import Provenance
from annotation.protocol.rules import Rules
from annotation.protocol.settings import STORED
from annotation.protocol.shape import Grid
from annotation.protocol.study import Study, read_stored

# The first character in the name of a round that is being filled or deleted. No other round's name can have it.
HIDDEN = "."


class VisibleRounds(models.Manager["Round"]):
    def get_queryset(self) -> models.QuerySet["Round"]:
        return super().get_queryset().exclude(name__startswith=HIDDEN)


class Round(models.Model):
    class State(models.TextChoices):
        GENERATING = "generating"
        READY = "ready"
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    name = models.CharField(max_length=100, unique=True)
    state = models.CharField(max_length=12, choices=State, default=State.GENERATING)
    # Read these two through `rules` and `provenance`.
    study_json = models.JSONField(db_column="study")
    provenance_json = models.JSONField(db_column="provenance", default=dict)
    # Where the study's relative paths start. Empty for the site's configured folders.
    folder = models.TextField(blank=True)
    # As annotators see it: the study's own, or the one that was bundled when the round was made.
    instruction = models.TextField()
    simulated = models.BooleanField(default=False)
    key = models.CharField(max_length=16, unique=True, default=random_key)
    secret_version = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(default=timezone.now)
    opened_at = models.DateTimeField(null=True)

    objects = VisibleRounds()

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("round", args=[self.name])

    @cached_property
    def rules(self) -> Rules:
        """Its settings, with the wording as it now stands."""
        return read_stored(self.study_json)

    @property
    def is_generated(self) -> bool:
        """Or else its tasks were imported."""
        return isinstance(self.rules, Study)

    @property
    def study(self) -> Study:
        """The same settings, of a round that is known to be generated."""
        assert isinstance(self.rules, Study)
        return self.rules

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance.model_validate(self.provenance_json, context=STORED)

    def set_rules(self, rules: Rules) -> None:
        self.study_json = rules.model_dump(mode="json", exclude_none=True)
        self.rules = rules

    def set_provenance(self, provenance: Provenance) -> None:
        self.provenance_json = provenance.model_dump(mode="json", exclude_none=True)
        self.provenance = provenance

    def refresh_from_db(self, using: str | None = None, fields: Any = None, from_queryset: Any = None) -> None:
        super().refresh_from_db(using, fields, from_queryset)
        if fields is None:
            self.__dict__.pop("rules", None)
            self.__dict__.pop("provenance", None)


class Directions(models.QuerySet["Direction"]):
    def real(self) -> "Directions":
        return self.filter(decoy=False)


class Direction(models.Model):
    round = models.ForeignKey(Round, models.CASCADE, related_name="directions", db_index=False)
    model = models.CharField(max_length=100)
    method = models.CharField(max_length=100)
    number = models.PositiveIntegerField()
    task_count = models.PositiveIntegerField(default=0)
    no_effect = models.BooleanField(default=False)
    # Its tasks mix unrelated directions. They are dealt, answered and counted like any other's.
    decoy = models.BooleanField(default=False)
    concept = models.CharField(max_length=100, blank=True)
    extras = models.TextField(blank=True)  # as a task's, for one that has no tasks
    description = models.TextField(blank=True)
    label = models.JSONField(null=True)  # its name where it came from, such as a feature's number
    # Imported directions have none of the following.
    vector = models.BinaryField(null=True)
    magnitude = models.FloatField(null=True)
    explained_variance = models.FloatField(null=True)
    tried = models.PositiveIntegerField(null=True)
    survived = models.PositiveIntegerField(null=True)
    degenerate = models.FloatField(null=True)
    seeds = models.JSONField(null=True)
    # Of a causal model's: at the outermost level, in nats a token; and of its first task's text, for each level.
    divergence = models.FloatField(null=True)
    perplexities = models.JSONField(null=True)

    objects = Directions.as_manager()

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("round", "model", "method", "number"), name="one_direction_a_number"),
            models.CheckConstraint(condition=Q(no_effect=False) | Q(task_count=0), name="no_effect_has_no_tasks"),
        )

    def __str__(self) -> str:
        return f"{self.model} · {self.method} · {self.number}"


class Tasks(models.QuerySet["Task"]):
    def real(self) -> "Tasks":
        """Those of a direction, whose answers are voted on."""
        return self.filter(direction__isnull=False)

    def of_round(self, round: Round) -> "Tasks":
        """Its real ones. Asking only for their directions and numbers then reads an index, and none of their text."""
        return self.filter(direction__round=round)

    def known(self) -> "Tasks":
        """Practice and checks, which have a right answer. A site has few, so start a query from them."""
        return self.filter(direction=None)


class Task(models.Model):
    class Kind(models.TextChoices):
        REAL = "real"
        PRACTICE = "practice"
        CHECK = "check"

    round = models.ForeignKey(Round, models.CASCADE, related_name="tasks")
    direction = models.ForeignKey(Direction, models.CASCADE, related_name="tasks", null=True, db_index=False)
    number = models.PositiveIntegerField()
    kind = models.CharField(max_length=8, choices=Kind, default=Kind.REAL)
    # The only identifier that an annotator sees.
    key = models.CharField(max_length=16, unique=True, default=random_key)
    sentences = models.JSONField()
    prompts = models.JSONField(null=True)  # one for each sentence, whose versions are then its continuations
    concept = models.CharField(max_length=100, blank=True)  # on the concept form
    turned = models.BooleanField(default=False)  # there: whether annotators see its versions in reverse
    extras = models.TextField(blank=True)  # an imported line's other keys, as JSON. They are only exported again
    expected = models.CharField(max_length=40, blank=True)  # the right answers, separated by spaces
    feedback = models.TextField(blank=True)

    objects = Tasks.as_manager()

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("direction", "number"), name="one_task_a_number"),
            models.CheckConstraint(
                condition=Q(kind="real", direction__isnull=False) | (~Q(kind="real") & Q(direction=None)),
                name="only_real_tasks_have_directions",
            ),
        )

    def __str__(self) -> str:
        return self.key

    @property
    def shown(self) -> Grid:
        """Its sentences as annotators see them."""
        return turned_over(self.sentences) if self.turned else self.sentences

    @property
    def is_practice(self) -> bool:
        return self.kind == self.Kind.PRACTICE


class Event(models.Model):
    """A line of a round's log."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=150)
    text = models.TextField()

    def __str__(self) -> str:
        return self.text
