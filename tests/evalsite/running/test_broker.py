from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty

from kombu import Connection, Queue

from evalsite.running.broker import Transport


def test_readers_racing_a_writer_get_each_message_whole_and_once(tmp_path):
    folders = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(tmp_path))
    (tmp_path / "0_left-empty-by-a-power-cut.celery.msg").touch()
    written = []

    def queue():
        connection = Connection("localhost", transport=Transport, transport_options=folders)
        return connection.SimpleQueue(Queue("celery", routing_key="celery"), no_ack=True)

    def read(messages):
        found = []
        while not written or any(tmp_path.glob("*.msg")):
            with suppress(Empty):
                found.append(messages.get_nowait().payload)
        return found

    writer, *readers = (queue() for _ in range(3))
    with ThreadPoolExecutor(2) as pool:
        reading = pool.map(read, readers)
        for number in range(300):
            writer.put(number)
        written.append(True)
    assert sorted(number for found in reading for number in found) == list(range(300))
