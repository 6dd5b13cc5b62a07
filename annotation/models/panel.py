"""A round's people, and which tasks wait for whom."""

from django.db import models
from django.db.models import Q

from annotation.models.keys import random_key
from annotation.models.rounds import Round, Task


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
