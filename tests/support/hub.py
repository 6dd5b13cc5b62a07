"""A stand-in for Hugging Face on loopback, for its real client to download from."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

GATED = "lab/gated"


def commit_of(files):
    return hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()


@contextmanager
def hub(repositories):
    """Yields its address. `repositories` maps OWNER/NAME or datasets/OWNER/NAME to its files' names and contents."""

    def reply_to(path):
        if listing := re.fullmatch(r"/api/(?:models/)?(.+?)/(revision|tree)/[^/]+", path):
            files = repositories[listing[1]]
            entries = [
                {"type": "file", "path": name, "rfilename": name, "size": len(content), "oid": commit_of(files)}
                for name, content in files.items()
            ]
            info = {"id": listing[1], "sha": commit_of(files), "siblings": entries}
            return files, json.dumps(entries if listing[2] == "tree" else info).encode()
        repository, _, rest = path[1:].partition("/resolve/")
        return repositories[repository], repositories[repository][rest.partition("/")[2]]

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            try:
                status, (files, content) = 200, reply_to(unquote(urlsplit(self.path).path))
            except KeyError:
                status, files, content = 404, {}, b""
            self.send_response(401 if GATED in self.path else status)
            if GATED in self.path:
                self.send_header("X-Error-Code", "GatedRepo")
                self.send_header("X-Error-Message", "Access to this model is restricted.")
            self.send_header("X-Repo-Commit", commit_of(files))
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


def hub_variables(address, folder):
    """For a process that must use this stand-in, and a cache of its own."""
    cache = {"HF_HOME": str(folder / "hub"), "HF_HUB_CACHE": str(folder / "hub")}
    return {"HF_ENDPOINT": address, "NO_PROXY": "127.0.0.1", "HF_HUB_OFFLINE": "0", "HF_TOKEN": "", **cache}
