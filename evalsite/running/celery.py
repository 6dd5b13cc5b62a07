import os
from urllib.parse import parse_qsl, urlencode, urlsplit

from celery import Celery
from django.conf import settings

# A worker throws away the messages that it does not know, so it must never read another program's queue.
# These variables would outrank the settings below.
for name in ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL", "CELERY_RESULT_BACKEND"):
    os.environ.pop(name, None)

app = Celery("latentjury", fixups=[])
app.conf.update(
    task_default_queue="latentjury",
    task_ignore_result=True,
    task_acks_late=True,
    task_publish_retry=False,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
)
if settings.REDIS_URL:
    # Without these limits, a frozen Redis would hold a page for minutes.
    app.conf.broker_url = settings.REDIS_URL
    app.conf.broker_transport_options = {"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0}
    if settings.REDIS_URL.startswith("rediss:"):
        # Celery would check no certificate. Options in the address, such as ssl_ca_certs, outrank these.
        address = urlsplit(settings.REDIS_URL)
        options = {"ssl_cert_reqs": "required", **dict(parse_qsl(address.query))}
        app.conf.broker_url = address._replace(query=urlencode(options)).geturl()
else:
    queue = settings.HOME / "queue"
    queue.mkdir(exist_ok=True)
    app.conf.broker_url = "filesystem://localhost"
    app.conf.broker_transport = "evalsite.running.broker:Transport"
    app.conf.broker_transport_options = {
        "data_folder_in": str(queue),
        "data_folder_out": str(queue),
        "control_folder": str(queue / "control"),
        "polling_interval": 0.05,
    }
