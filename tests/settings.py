"""The real settings, in a throwaway home, and deaf to the environment of a real site."""

import atexit
import os
import shutil
import tempfile

for name in list(os.environ):
    if name.startswith("LATENTJURY_") or name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL"):
        del os.environ[name]
os.environ["LATENTJURY_HOME"] = tempfile.mkdtemp(prefix="latentjury-tests-")
atexit.register(shutil.rmtree, os.environ["LATENTJURY_HOME"], ignore_errors=True)
if os.environ.get("TEST_DATABASE_URL"):
    os.environ["DATABASE_URL"] = os.environ["TEST_DATABASE_URL"]
# Playwright keeps an event loop running in the tests' thread.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"

from evalsite.settings import *  # noqa: E402, F403
from evalsite.settings import DATABASES, HOME  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}  # a file, which threads can share
DATABASES["default"]["CONN_MAX_AGE"] = 0
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
