"""The words for what an answer to any form can say."""

from annotation.protocol.forms.concept import CHOICES
from annotation.protocol.forms.paper import OUTCOMES

_LABELS = OUTCOMES | CHOICES


def label(name: str) -> str:
    """Of a verdict or a choice. A round's own category may have the same name as one."""
    return _LABELS.get(name, name)
