"""What people answer, and apart from that, what model judges do."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.models.panel import Annotator, Assignment
from annotation.models.rounds import Round, Task
from annotation.protocol.forms.concept import CHOICES
from annotation.protocol.forms.form import Judgement
from annotation.protocol.forms.paper import INTERPRETABLE, REASONS, VERDICTS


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
