"""Sessions in the database, so that signing out ends one. It holds only their keys' hashes, which sign nobody in."""

from typing import Any

from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.utils import timezone
from django.utils.crypto import salted_hmac


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        stored = Session.objects.filter(pk=_hashed(self.session_key), expire_date__gt=timezone.now()).first()
        if stored is None:
            self._session_key = None
            return {}
        return self.decode(stored.session_data)

    def create(self) -> None:
        self.clear_expired()
        super().create()

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        session = super().create_model_instance(data)
        session.session_key = _hashed(session.session_key)
        return session

    def exists(self, session_key: str) -> bool:
        return super().exists(_hashed(session_key))

    def delete(self, session_key: str | None = None) -> None:
        super().delete(_hashed(session_key or self.session_key))


def _hashed(key: str | None) -> str:
    return salted_hmac("session", key or "", algorithm="sha256").hexdigest()[:40]
