"""An OpenAI-compatible server, of which nothing is needed but chat completions."""

import json
import os
import threading
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from annotation.errors import Refused
from annotation.lib.texts import storable

KEY_VARIABLE = "LATENTJURY_JUDGE_KEY"
CONNECT_SECONDS = 5
RETRY_SECONDS = (0.5, 2)  # after a stall, a dropped connection or the server's own failure
MOST_WAITS = 20
LONGEST_WAIT_SECONDS = 600
MOST_REPLY_CHARACTERS = 50_000
Messages = list[dict[str, str]]


class Reply(NamedTuple):
    text: str
    model: str
    tokens: int | None
    is_cut_off: bool


class Rejected(Refused):
    """The server will not take this one request."""


class Server:
    def __init__(self, url: str, model: str, schema: dict[str, Any], *, max_tokens: int, timeout: float) -> None:
        self.model = model
        self.host = _host_of(url)
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise Refused(f"{KEY_VARIABLE} must be one line of plain characters.")
        self._client = _client(url, self._key, timeout)
        by_schema = {
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            }
        }
        tamed = {"temperature": 0, "max_tokens": max_tokens}
        # The first that the server takes is kept.
        self._ways: list[dict[str, Any]] = [by_schema | tamed, tamed, by_schema, {}]
        self._has_answered = False
        self._not_before = 0.0
        self.stopping = threading.Event()

    def ask(self, messages: Messages) -> Reply:
        """Only once it has answered may several threads call this."""
        while True:
            try:
                reply = self._ask_patiently(messages)
            except Rejected as error:
                if self._has_answered:
                    raise
                del self._ways[0]
                if not self._ways:
                    raise Refused(str(error)) from None
            else:
                self._has_answered = True
                return reply

    def _ask_patiently(self, messages: Messages) -> Reply:
        import openai

        retries = list(RETRY_SECONDS)
        for waits in range(MOST_WAITS):
            while (pause := self._not_before - time.monotonic()) > 0 and not self.stopping.wait(pause):
                pass
            if self.stopping.is_set():
                raise Refused("Stopped.")
            try:
                return self._send(messages)
            except openai.APIStatusError as error:
                failure = self._failure(error)
                if error.status_code == 429 and error.code != "insufficient_quota":
                    self._wait_as_told(error.response.headers, waits)
                    continue
                if error.status_code < 500 and error.status_code != 408:
                    raise failure from None
            except openai.APITimeoutError:
                failure = Refused(
                    f"{self.host} did not answer in time. If it is only slow, raise --timeout, or lower --concurrency."
                )
            except openai.APIConnectionError as error:
                failure = Refused(f"{self.host} cannot be reached: {self._without_key(str(error.__cause__ or error))}")
            if not retries or not (self._has_answered or isinstance(failure, _Broken)):
                # Some servers fail on an option that they do not know.
                raise Rejected(str(failure)) if isinstance(failure, _Broken) and not self._has_answered else failure
            self.stopping.wait(retries.pop(0))
        raise Refused(f"{self.host} has said {MOST_WAITS} times running that there are too many requests.")

    def _send(self, messages: Messages) -> Reply:
        import openai

        headers = {} if self._key else {"Authorization": openai.omit}
        response = self._client.chat.completions.with_raw_response.create(
            model=self.model, messages=messages, extra_headers=headers, **self._ways[0]
        )
        try:
            body = json.loads(response.content)
            choice = body["choices"][0]
            text = choice["message"].get("content")
        except (ValueError, LookupError, TypeError, AttributeError):
            fault = f"{self.host} replied with something that is no chat completion. Does the address end in /v1?"
            raise (Rejected if self._has_answered else Refused)(fault) from None
        tokens = body["usage"].get("total_tokens") if isinstance(body.get("usage"), dict) else None
        return Reply(
            self._without_key(text if isinstance(text, str) else "")[:MOST_REPLY_CHARACTERS],
            self._without_key(str(body.get("model") or self.model))[:200],
            tokens if isinstance(tokens, int) else None,
            choice.get("finish_reason") == "length",
        )

    def _failure(self, error: Any) -> Refused:
        said = " ".join(self._without_key(error.response.text).split())[:400]
        status = error.status_code
        if status in (401, 403):
            whose = f"the key in {KEY_VARIABLE}" if self._key else f"a request without a key; set {KEY_VARIABLE}"
            return Refused(f"{self.host} refused {whose} ({status}): {said}")
        if status == 404:
            return Refused(
                f"{self.host} has no model {self.model!r}, or no chat completions at that address (404): {said}"
            )
        kind = Rejected if status in (400, 413, 422) else _Broken if status >= 500 else Refused
        return kind(f"{self.host} answered {status} for the model {self.model!r}: {said}")

    def _wait_as_told(self, headers: Any, waits: int) -> None:
        """All threads wait, since the limit is the key's."""
        told = headers.get("retry-after", "")
        seconds = min(2.0**waits, 60)
        with suppress(ValueError):
            seconds = parsedate_to_datetime(told).timestamp() - time.time()
        with suppress(ValueError):
            seconds = float(told)
        if not seconds <= LONGEST_WAIT_SECONDS:
            raise Refused(f"{self.host} asks for a wait of {seconds / 60:.0f} minutes.")
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    def _without_key(self, text: str) -> str:
        """A server may repeat it. What remains is fit to store."""
        text = text.replace(self._key, "[the key]") if self._key else text
        return storable(text)


class _Broken(Refused):
    """The server's own failure, which may pass."""


def _host_of(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and not parts.username:
            return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    raise Refused(f"--url must be like http://127.0.0.1:8080/v1. A key belongs in {KEY_VARIABLE}.")


def _client(url: str, key: str, timeout: float) -> Any:
    """The client would take keys, headers and logging from its own variables, so it is made without them."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    try:
        import openai

        patience = openai.Timeout(timeout, connect=CONNECT_SECONDS)
        return openai.OpenAI(base_url=url, api_key=key or "unused", timeout=patience, max_retries=0)
    finally:
        os.environ.update(hidden)
