"""What belongs to the site, and to no round."""

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

from annotation.models.keys import random_key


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
