import secrets
from functools import cached_property
from typing import Any

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from annotation.protocol.forms.concept import CHOICES, turned_over
from annotation.protocol.forms.form import Judgement
from annotation.protocol.forms.paper import INTERPRETABLE, REASONS, VERDICTS
from annotation.protocol.provenance import Provenance
from annotation.protocol.rules import Rules
from annotation.protocol.settings import STORED
from annotation.protocol.shape import Grid
from annotation.protocol.study import Study, read_stored

# The first character in the name of a round that is being filled or deleted. No other round's name can have it.
HIDDEN = "."


def random_key() -> str:
    return secrets.token_hex(8)


class User(AbstractUser):
    """An admin or a researcher. Annotators have no account."""

    class Role(models.TextChoices):
        ADMIN = "admin"
        RESEARCHER = "researcher"

    role = models.CharField(max_length=12, choices=Role, default=Role.RESEARCHER)
    key = models.CharField(max_length=16, unique=True, default=random_key)
    secret_version = models.PositiveIntegerField(default=1)

    @property
    def is_admin(self) -> bool:
        return self.role == self.Role.ADMIN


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


class Annotator(models.Model):
    round = models.ForeignKey(Round, models.CASCADE, related_name="annotators", db_index=False)
    number = models.PositiveIntegerField()
    name = models.CharField(max_length=100)
    email = models.EmailField(blank=True)
    former_names = models.JSONField(default=list)  # and addresses, oldest first, so that exports can hide them too
    # A keyed hash of a crowd platform's id. The id itself is their name, which can be erased.
    participant = models.CharField(max_length=64, blank=True)
    platform = models.CharField(max_length=20, blank=True)  # where their link shows it
    key = models.CharField(max_length=16, unique=True, default=random_key)
    secret_version = models.PositiveIntegerField(default=1)
    revoked = models.BooleanField(default=False)
    has_left = models.BooleanField(default=False)
    # In a crowd round: whether someone else has started their seat afresh, so that their answers never count again.
    superseded = models.BooleanField(default=False)
    emailed = models.CharField(max_length=64, blank=True)  # a hash of the link that they were sent, and of the address
    exclusion = models.TextField(blank=True)  # the reason, while they are excluded
    consented_at = models.DateTimeField(null=True)
    active_at = models.DateTimeField(null=True)
    seen_at = models.DateTimeField(null=True)  # when their page was last open, until their first answer
    finished_at = models.DateTimeField(null=True)  # in a crowd round: when they earned the completion code
    # Kept because counting a long queue costs more than storing an answer. `locked` clears both, and their next
    # answer counts afresh. Under a stop rule, `tasks_left` stays null.
    tasks_done = models.PositiveIntegerField(null=True)
    tasks_left = models.PositiveIntegerField(null=True)

    # Of one request: they came back by the open link in another browser, which is no proof of who they are.
    is_guest = False

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("round", "number"), name="one_annotator_a_number"),
            models.UniqueConstraint(
                fields=("round", "participant"), condition=~Q(participant=""), name="one_annotator_a_participant"
            ),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def pseudonym(self) -> str:
        return pseudonym(self.number)

    @property
    def platform_id(self) -> str:
        """A crowd participant's first name, whatever they are called now. Empty once they have been removed."""
        first = next(iter(self.former_names), self.name)
        return first if self.participant and first != self.pseudonym else ""

    @property
    def why_set_aside(self) -> str:
        """Why any of their answers do not count."""
        if self.exclusion:
            return f"excluded: {self.exclusion}"
        if self.superseded:
            return "they did not finish, and someone else took over their whole seat"
        return "answered again by someone else while they were excluded"


def pseudonym(number: int) -> str:
    return f"annotator-{number:02}"


def simulated_name(number: int) -> str:
    return f"simulated-{number:02}"


class Seats(models.QuerySet["Seat"]):
    def with_work(self) -> "Seats":
        return self.filter(models.Exists(Assignment.objects.real().waiting().filter(seat=models.OuterRef("pk"))))

    def free(self) -> "Seats":
        """The one definition: nobody holds it, and a real task waits on it."""
        return self.filter(annotator=None).with_work()


class Seat(models.Model):
    """A queue of tasks."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="seats")
    annotator = models.OneToOneField(Annotator, models.SET_NULL, related_name="seat", null=True)
    # Who left this seat or was excluded from it, and gets it back if that is undone while it is still free.
    kept_for = models.OneToOneField(Annotator, models.SET_NULL, related_name="kept_seat", null=True)
    # In a crowd round: it gathers what the stop rule took from finishers, in case that is needed after all.
    is_spare = models.BooleanField(default=False)

    objects = Seats.as_manager()

    def __str__(self) -> str:
        return f"seat {self.pk}"


class Assignments(models.QuerySet["Assignment"]):
    def real(self) -> "Assignments":
        return self.filter(task__direction__isnull=False)

    def known(self) -> "Assignments":
        return self.filter(task__in=Task.objects.known())

    def waiting(self) -> "Assignments":
        return self.filter(status=Assignment.Status.WAITING)


class Assignment(models.Model):
    """The call for one answer to a task. A round has as many as it wants answers, so none can be surplus."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        SKIPPED = "skipped"  # by the stop rule
        ANSWERED = "answered"

    task = models.ForeignKey(Task, models.CASCADE, related_name="assignments")
    seat = models.ForeignKey(Seat, models.CASCADE, related_name="assignments", db_index=False)
    # A random number from 0 to 1, so that tasks handed over fall into their new queue shuffled. Practice is below 0.
    position = models.FloatField()
    status = models.CharField(max_length=8, choices=Status, default=Status.WAITING)

    objects = Assignments.as_manager()

    class Meta:
        indexes = (models.Index(fields=("seat", "status", "position"), name="queue"),)

    def __str__(self) -> str:
        return f"assignment {self.pk}"


class Answers(models.QuerySet["Answer"]):
    def counted(self) -> "Answers":
        """The one definition of an answer that counts: it is to a real task, and has not been set aside."""
        return self.real().filter(excluded=False)

    def real(self) -> "Answers":
        return self.filter(task__direction__isnull=False)

    def known(self) -> "Answers":
        return self.filter(task__in=Task.objects.known())

    def without_practice(self) -> "Answers":
        """Those that their annotator sees counted, since checks must pass for tasks."""
        return self.exclude(task__kind=Task.Kind.PRACTICE)

    def set_aside(self) -> "Answers":
        return self.filter(excluded=True)

    def of_round(self, round: Round) -> "Answers":
        """To its real tasks."""
        return self.filter(task__direction__round=round)


class Answer(models.Model):
    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="answers")
    task = models.ForeignKey(Task, models.CASCADE, related_name="answers", db_index=False)
    annotator = models.ForeignKey(Annotator, models.RESTRICT, related_name="answers")
    verdict = models.CharField(max_length=12, blank=True)
    choice = models.CharField(max_length=8, blank=True)  # in its place, on the concept form
    replies = models.JSONField(default=dict)
    category = models.CharField(max_length=100, blank=True)
    custom_category = models.TextField(blank=True)
    reason = models.CharField(max_length=20, blank=True)
    comment = models.TextField(blank=True)
    excluded = models.BooleanField(default=False)
    seconds = models.FloatField(null=True)
    answered_at = models.DateTimeField(default=timezone.now)
    history = models.JSONField(default=list)  # the earlier revisions, oldest first

    objects = Answers.as_manager()

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("task", "annotator"), name="one_answer_a_person"),
            models.UniqueConstraint(fields=("assignment",), condition=Q(excluded=False), name="no_surplus_answer"),
            models.CheckConstraint(
                condition=Q(verdict__in=list(VERDICTS), choice="") | Q(verdict="", choice__in=list(CHOICES)),
                name="verdict_or_choice",
            ),
            models.CheckConstraint(
                condition=(Q(verdict__in=INTERPRETABLE) & ~Q(category=""))
                | (~Q(verdict__in=INTERPRETABLE) & Q(category="")),
                name="category_follows_verdict",
            ),
            models.CheckConstraint(
                condition=Q(verdict="partial", reason__in=list(REASONS)) | (~Q(verdict="partial") & Q(reason="")),
                name="reason_follows_verdict",
            ),
        )

    def __str__(self) -> str:
        return self.given

    @property
    def given(self) -> str:
        """The reply to the form's main question."""
        return self.verdict or self.choice

    @property
    def revision(self) -> int:
        return len(self.history) + 1

    @property
    def judgement(self) -> Judgement:
        return Judgement.of(vars(self))


class Judge(models.Model):
    """A language model that answers a round's tasks. It has no seat, and its answers are never among people's."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="judges", db_index=False)
    name = models.CharField(max_length=220)
    model = models.CharField(max_length=200)  # as it was asked for
    prompt = models.TextField()  # all that it is told besides the task

    class Meta:
        constraints = (models.UniqueConstraint(fields=("round", "name"), name="one_judge_a_name"),)

    def __str__(self) -> str:
        return self.name


class JudgeAnswer(models.Model):
    judge = models.ForeignKey(Judge, models.CASCADE, related_name="answers", db_index=False)
    task = models.ForeignKey(Task, models.CASCADE, related_name="+")
    # As a person's answer. All are empty if no reply was valid, and `fault` then says why.
    verdict = models.CharField(max_length=12, blank=True)
    choice = models.CharField(max_length=8, blank=True)
    category = models.CharField(max_length=100, blank=True)
    custom_category = models.TextField(blank=True)
    reason = models.CharField(max_length=20, blank=True)
    comment = models.TextField(blank=True)
    replies = models.JSONField(default=dict)
    fault = models.TextField(blank=True)
    raw_reply = models.TextField(blank=True)  # the last
    tries = models.PositiveIntegerField()
    prompt_hash = models.CharField(max_length=64)  # of the messages that were first sent, the task among them
    model = models.CharField(max_length=200)  # as the server named it
    answered_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=("judge", "task"), name="one_answer_a_judge"),)

    def __str__(self) -> str:
        return self.verdict or self.choice or "invalid"


class Event(models.Model):
    """A line of a round's log."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=150)
    text = models.TextField()

    def __str__(self) -> str:
        return self.text


class Submission(models.Model):
    """A form that has been sent, so that the same one sent again is not carried out twice."""

    digest = models.CharField(max_length=64, unique=True)
    sent_at = models.DateTimeField(default=timezone.now, db_index=True)
    location = models.TextField()  # where it led
    messages = models.JSONField(default=list)

    def __str__(self) -> str:
        return self.digest


class SecretKey(models.Model):
    """Tells whether the site still has the key that its links were made with. There is one row."""

    fingerprint = models.CharField(max_length=64)

    def __str__(self) -> str:
        return self.fingerprint
