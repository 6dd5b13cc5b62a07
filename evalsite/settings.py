"""Settings come from the environment; docs/deployment.md lists them."""

from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from environ import Env

from evalsite import environment, home

PACKAGE = Path(__file__).parent

HOME = home.make_home()
HOST_FILE = HOME / home.HOST_FILE
MODELS_FOLDER = Path(environment.text("LATENTJURY_MODELS") or HOME / "models").expanduser().resolve()
MOST_DOWNLOAD_BYTES = int(environment.positive_number("LATENTJURY_DOWNLOAD_GB", 40) * 10**9)
CORPORA_FOLDER = Path(environment.text("LATENTJURY_CORPORA") or HOME / "corpora").expanduser().resolve()
SECRET_KEY_FILE = HOME / home.SECRET_FILE
SECRET_KEY_IS_NEW = not environment.text("LATENTJURY_SECRET_KEY") and home.make_secret_key(HOME)
SECRET_KEY = environment.text("LATENTJURY_SECRET_KEY") or home.read_secret_key(HOME)
DEBUG = environment.text("LATENTJURY_DEBUG").lower() in Env.BOOLEAN_TRUE_STRINGS
WEB_PROCESSES = max(1, int(environment.positive_number("LATENTJURY_WEB_PROCESSES", 2)))

# The address

PUBLIC_URL = environment.text("LATENTJURY_PUBLIC_URL").rstrip("/")
_public = urlsplit(PUBLIC_URL)
if PUBLIC_URL and (_public.scheme not in ("http", "https") or not _public.hostname or _public.path or _public.query):
    raise ImproperlyConfigured(f"LATENTJURY_PUBLIC_URL must be like https://jury.example.org, not {PUBLIC_URL!r}.")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *filter(None, [_public.hostname])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _public.netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 3600  # browsers apply it to every port of the host, where a lab may have plain HTTP
SILENCED_SYSTEM_CHECKS = [
    "security.W005",  # HSTS for subdomains is for the owner of the domain to decide
    "security.W021",  # and so is joining browsers' HSTS preload list
    "axes.W006",  # behind a proxy all visitors share one address, so sign-in is throttled by name
]

# The database and the broker

DATABASES: dict[str, dict[str, Any]]
if _database_url := environment.url("DATABASE_URL", Env.DB_SCHEMES, "postgres://USER:PASSWORD@HOST/NAME"):
    DATABASES = {"default": Env.db_url_config(_database_url)}
else:
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": home.database_file(HOME)}}
_options_by_engine: dict[str, dict[str, Any]] = {
    # IMMEDIATE makes writers queue where they would fail, and FULL keeps a stored answer through a power cut.
    "django.db.backends.sqlite3": {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
    },
    # Only annotation/answers/queue.py's statements can be prepared.
    "django.db.backends.postgresql": {"connect_timeout": 5, "prepare_threshold": 2},
}
_options = _options_by_engine.get(DATABASES["default"].get("ENGINE", ""))
if _options is None:
    raise ImproperlyConfigured("DATABASE_URL must be like postgres://USER:PASSWORD@HOST/NAME.")
DATABASES["default"] |= {
    "CONN_MAX_AGE": 600,
    "CONN_HEALTH_CHECKS": True,
    "OPTIONS": {**_options, **DATABASES["default"].get("OPTIONS", {})},
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
REDIS_URL = environment.url("REDIS_URL", ("redis", "rediss", "redis+socket"), "redis://HOST:6379/0")
CELERY_APP = "evalsite.running.celery.app"
WORKER_SILENCE_SECONDS = environment.positive_number("LATENTJURY_WORKER_SILENCE", 20)

# Email

_email_url = environment.url("EMAIL_URL", Env.EMAIL_SCHEMES, "smtp+tls://USER:PASSWORD@HOST:587")
EMAIL_IS_CONFIGURED = bool(_email_url)
if EMAIL_IS_CONFIGURED:
    globals().update(environment.email_settings(_email_url))
EMAIL_TIMEOUT = 15
DEFAULT_FROM_EMAIL = environment.text("LATENTJURY_FROM_EMAIL") or f"latentjury@{_public.hostname or 'localhost'}"

# The site

INSTALLED_APPS = [
    "evalsite",
    "annotation",
    "generation",
    "analysis",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
    "evalsite.middleware.SiteMiddleware",
    "evalsite.submissions.OnceMiddleware",
]
ROOT_URLCONF = "evalsite.urls"
# A wheel has them inside this package.
TEMPLATES_FOLDER = PACKAGE / "templates" if (PACKAGE / "templates").is_dir() else PACKAGE.parent / "templates"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [TEMPLATES_FOLDER],
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["annotation.templatetags.jury", "django.templatetags.static"],
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 3600
TIME_ZONE = "UTC"
USE_I18N = False
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        **{source: ["'none'"] for source in ("default-src", "base-uri", "frame-ancestors")},
        **{source: ["'self'"] for source in ("script-src", "style-src", "img-src", "connect-src", "form-action")},
    }
}
CSRF_FAILURE_VIEW = "evalsite.failures.csrf_failure"
DATA_UPLOAD_MAX_MEMORY_SIZE = 4_000_000
MOST_IMPORT_BYTES = 500_000_000
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.TemporaryFileUploadHandler"]

AUTH_USER_MODEL = "annotation.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "rounds"
SESSION_ENGINE = "evalsite.sessions"
AXES_FAILURE_LIMIT = 8
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = ["username"]
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = AXES_ENABLE_ADMIN = AXES_VERBOSE = False
AXES_LOCKOUT_CALLABLE = "evalsite.failures.locked_out"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["annotation.api.access.StaffToken"],
    "DEFAULT_PERMISSION_CLASSES": ["annotation.api.access.AdminWrites"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "annotation.api.access.AlwaysJson",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "annotation.api.access.handle_exception",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {"TITLE": "Latent Jury", "VERSION": "1", "SERVE_INCLUDE_SCHEMA": False}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"safe": {"()": "evalsite.logs.WithoutSecrets", "format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "safe"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "waitress.queue": {"level": "ERROR"}},
}
