"""The tables of the database."""

from annotation.models.answers import Answer, Answers, Judge, JudgeAnswer
from annotation.models.keys import random_key
from annotation.models.panel import Annotator, Assignment, Seat, pseudonym, simulated_name
from annotation.models.rounds import HIDDEN, Direction, Event, Round, Task
from annotation.models.site import SecretKey, Submission, User

__all__ = [
    "HIDDEN",
    "Annotator",
    "Answer",
    "Answers",
    "Assignment",
    "Direction",
    "Event",
    "Judge",
    "JudgeAnswer",
    "Round",
    "Seat",
    "SecretKey",
    "Submission",
    "Task",
    "User",
    "pseudonym",
    "random_key",
    "simulated_name",
]
