import socket
from contextlib import ExitStack


def test_stalled_connections_hold_nobody_up(site):
    site.import_tasks(directions=600)
    token = site.invite()[0]["token"]
    admin = site.run("add_user", "boss", "--role", "admin", "--token").strip()
    site.serve("--no-worker")
    stalls = [
        "GET /healthz HTTP/1.1\r\nHo",
        "POST /sign-in/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\nuser",
        "GET /api/v1/rounds/trial/exports/tasks.jsonl HTTP/1.1\r\n"
        f"Host: localhost\r\nAuthorization: Bearer {admin}\r\n\r\n",
    ]
    with ExitStack() as connections:
        for stall, copies in zip(stalls, (40, 40, 18), strict=True):
            for _ in range(copies):
                connections.enter_context(socket.create_connection(("127.0.0.1", site.port))).sendall(stall.encode())
        assert site.answer(token, site.next_task(token))[0] == 200
        assert site.request("GET", "/api/v1/rounds/", admin)[0] == 200


def test_a_body_past_the_limit_is_refused_before_it_is_sent(site):
    site.serve("--no-worker")
    with socket.create_connection(("127.0.0.1", site.port), timeout=30) as connection:
        connection.sendall(b"POST /api/v1/rounds/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n")
        reply = connection.makefile("rb").read()
    assert (reply.split()[1], b"The limit is 4 MB" in reply) == (b"413", True)
