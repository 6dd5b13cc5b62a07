import http.client
import json
from urllib.parse import urlencode


class Client:
    """One person's connection to a server on loopback, with their cookies."""

    def __init__(self, port, token=""):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        self.cookies = {}
        self.token = token

    def send(self, path, form=None, body=None, headers=()):
        headers = {"Cookie": "; ".join(self.cookies.values()), "Authorization": f"Bearer {self.token}", **dict(headers)}
        content = None
        if form is not None:
            content = urlencode(form).encode()
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        elif body is not None:
            content = json.dumps(body).encode()
            headers["Content-Type"] = "application/json"
        self.connection.request("GET" if content is None else "POST", path, content, headers)
        response = self.connection.getresponse()
        text = response.read().decode(errors="replace")
        assert response.status < 400, (path, response.status, text[-300:])
        for cookie in response.headers.get_all("Set-Cookie", ()):
            self.cookies[cookie.partition("=")[0]] = cookie.partition(";")[0]
        if location := response.getheader("Location"):
            return self.send(location)
        return text
