from django.db import models
from django.db.models.functions import Now

from annotation.models import Round


class Job(models.Model):
    """The truth about a piece of work. The broker only tells workers to look here."""

    class Kind(models.TextChoices):
        PREPARE = "prepare"
        CALIBRATE = "calibrate"
        DECODE = "decode"
        DECOYS = "decoys"
        EXPLORE = "explore"

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    round = models.ForeignKey(Round, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=10, choices=Kind)
    title = models.TextField()
    arguments = models.JSONField()
    after = models.ForeignKey("self", models.CASCADE, null=True)
    weight = models.FloatField(default=1)  # its rough cost, for the progress bar
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    # Rises with each claim. Every write names it, so a worker that has lost the job changes nothing.
    attempt = models.PositiveIntegerField(default=0)
    failures = models.PositiveIntegerField(default=0)
    share_done = models.FloatField(default=0)
    seconds = models.FloatField(default=0)
    # From the database's clock, since those of workers on other machines may differ.
    heartbeat_at = models.DateTimeField(db_default=Now())
    error = models.TextField(blank=True)
    result = models.JSONField(null=True)

    def __str__(self) -> str:
        return self.title


class Worker(models.Model):
    name = models.CharField(max_length=300, unique=True)
    device = models.CharField(max_length=100, blank=True)
    heartbeat_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return self.name


class SentencePool(models.Model):
    """A model's sentences or prompts in one round, written once for all its methods. The hidden ones come last."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="pools", db_index=False)
    model = models.CharField(max_length=100)
    sentences = models.JSONField()
    middles = models.JSONField()
    latents = models.BinaryField()
    spread = models.FloatField()  # the first principal component's standard deviation, or a token's median norm

    class Meta:
        constraints = (models.UniqueConstraint(fields=("round", "model"), name="one_pool_a_model"),)

    def __str__(self) -> str:
        return self.model
