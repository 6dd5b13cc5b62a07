STORAGE_FAILED = "The site cannot use its database just now, so nothing was saved. Try again in a moment."


class Refused(Exception):
    """A request that cannot be carried out. The message names the cause and is shown to the user as it is."""

    status = 400


class Invalid(Refused):
    """An answer with faults, by field."""

    def __init__(self, faults: dict[str, str]) -> None:
        super().__init__(" ".join(faults.values()))
        self.faults = faults


class Conflict(Refused):
    """A sound request that the present state does not allow."""

    status = 409


class PartlyDone(str):
    """What to tell someone whose action has failed in part."""
