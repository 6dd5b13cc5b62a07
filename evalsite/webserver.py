"""gunicorn, on a listening socket that `serve` hands down. It loads Django only in its workers."""

import os
import sys
from typing import Any

from gunicorn.app.base import BaseApplication

from evalsite.lifeline import stop_with_parent


class Site(BaseApplication):
    def load_config(self) -> None:
        options = {
            "bind": f"fd://{sys.argv[1]}",
            "workers": int(os.environ.get("LATENTJURY_WEB_PROCESSES") or 2),
            "worker_class": "gthread",
            "threads": 4,
            "graceful_timeout": 3,
            "loglevel": "warning",
            "control_socket_disable": True,
        }
        for name, value in options.items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> Any:
        from evalsite.wsgi import application

        return application


if __name__ == "__main__":
    stop_with_parent()
    Site().run()
