"""A stand-in for Hugging Face on loopback, for its real client to download from."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34


@contextmanager
def hub(repositories):
    """Yields its address. `repositories` maps OWNER/NAME or datasets/OWNER/NAME to its files' names and contents."""

    def reply_to(path):
        if listing := re.fullmatch(r"/api/(?:models/)?(.+?)/(revision|tree)/[^/]+", path):
            files = [
                {"type": "file", "path": name, "rfilename": name, "size": len(content), "oid": COMMIT}
                for name, content in repositories[listing[1]].items()
            ]
            info = {"id": listing[1], "sha": COMMIT, "siblings": files}
            return json.dumps(files if listing[2] == "tree" else info).encode()
        repository, _, rest = path[1:].partition("/resolve/")
        return repositories[repository][rest.partition("/")[2]]

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            try:
                status, content = 200, reply_to(unquote(urlsplit(self.path).path))
            except KeyError:
                status, content = 404, b""
            self.send_response(status)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", len(content))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
