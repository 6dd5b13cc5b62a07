import os
import signal
import threading


def stop_with_parent() -> None:
    """The parent holds this process's standard input, which closes however it dies, even by `kill -9`."""

    def wait() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait, daemon=True).start()
