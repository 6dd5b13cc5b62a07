from typing import Any

from annotation.management import base
from annotation.startup import adopt_secret, migrated


class Command(base.Command):
    help = (
        "Carry on with a new secret key, once the old one is lost. Links, tokens and sessions made with that one end."
    )
    uses_database = False

    def handle(self, **_: Any) -> None:
        with migrated():
            adopt_secret()
        self.stdout.write("The site now uses its present key. Send everyone their link again; passwords still work.")
