"""The same study in Potato, which $POTATO names: `pip install potato-annotation` in an environment of its own."""

import json
import os
import subprocess
from contextlib import contextmanager

from tests.support.servers import free_port, is_listening
from tests.support.site import Site, wait_until
from tests.support.tasks import task_lines, write_lines

NAMES = [f"person{number}" for number in range(12)]


@contextmanager
def potato(folder):
    """Yields its port. Each of 12 annotators has a list of 75 tasks, which is its fastest way to assign them."""
    folder.mkdir()
    items = [
        {"id": str(number), "text": "task", "table": line["sentences"]}
        for number, line in enumerate(task_lines(directions=90))
    ]
    write_lines(folder / "tasks.jsonl", items)
    groups = [
        {"annotators": [name], "instances": [item["id"] for item in items[seat::12]]} for seat, name in enumerate(NAMES)
    ]
    questions = {"verdict": ["yes", "partial", "no", "incorrect"], "category": list("abcde"), "reason": list("abcd")}
    config = {
        "annotation_task_name": "trial",
        "task_dir": ".",
        "output_annotation_dir": "answers",
        "data_files": ["tasks.jsonl"],
        "item_properties": {"id_key": "id", "text_key": "text"},
        "user_config": {"allow_all_users": True, "users": []},
        "assignment_strategy": "batch",
        "batch_assignment": {"groups": groups},
        "instance_display": {"fields": [{"key": "table", "type": "spreadsheet"}]},
        "annotation_schemes": [
            {"annotation_type": "radio", "name": name, "description": name, "labels": labels}
            for name, labels in questions.items()
        ],
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    port = free_port()
    command = [os.environ["POTATO"], "start", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, start_new_session=True)
    try:
        wait_until(lambda: is_listening(port) or process.poll() is not None)
        assert process.poll() is None, (folder / "log").read_text()
        yield port
    finally:
        Site.kill(process)
