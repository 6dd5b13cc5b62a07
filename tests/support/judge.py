"""A stand-in for an OpenAI-compatible server, on loopback."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, **more):
    text = content if isinstance(content, str) else json.dumps(content)
    return 200, {"model": "stand-in-1", "choices": [{"message": {"role": "assistant", "content": text}}], **more}


@contextmanager
def judge_server(reply_to):
    """Yields its address and its requests. `reply_to(body)` gives a status, a body and perhaps headers."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(
                body | {"headers": {name.title(): value for name, value in self.headers.items()}, "path": self.path}
            )
            status, content, *headers = reply_to(body)
            content = json.dumps(content).encode()
            with suppress(OSError):  # the client may have given up
                self.send_response(status)
                for name, value in {
                    "Content-Length": len(content),
                    "Content-Type": "application/json",
                    **dict(*headers),
                }.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
