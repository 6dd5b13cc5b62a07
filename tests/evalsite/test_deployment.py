import http.cookiejar
import re
import ssl
import subprocess
import urllib.request
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.support.servers import free_port, is_listening, program
from tests.support.site import Site, wait_until

ROOT = Path(__file__).parents[2]


def test_one_setting_makes_links_cookies_and_forms_right_behind_nginx(site):
    nginx, port, folder = program("nginx"), free_port(), site.folder
    site.env["LATENTJURY_PUBLIC_URL"] = public = f"https://localhost:{port}"
    assert "no issues" in site.run("check", "--deploy", "--fail-level", "WARNING")
    site.import_tasks()
    serve = site.serve("--no-worker")

    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout privkey.pem -out fullchain.pem"
    subprocess.run([program("openssl"), *request.split()], cwd=folder, check=True, capture_output=True)
    server = (ROOT / "docker/nginx.conf").read_text().replace("/etc/ssl/jury", str(folder))
    server = server.replace("listen 443", f"listen 127.0.0.1:{port}").replace(":8000", f":{site.port}")
    spools = "".join(f"{kind}_temp_path spool;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log access.log; {spools} {server} }}"
    )
    proxy = subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "error.log"], start_new_session=True)
    site.processes.append(proxy)
    wait_until(lambda: is_listening(port))

    jar, trusted = http.cookiejar.CookieJar(), ssl.create_default_context(cafile=folder / "fullchain.pem")
    handlers = urllib.request.HTTPSHandler(context=trusted), urllib.request.ProxyHandler({})
    browser = urllib.request.build_opener(*handlers, urllib.request.HTTPCookieProcessor(jar))
    link = site.invite()[0]["link"]
    assert browser.open(link).url == f"{public}/judge/trial/instruction/"
    page = browser.open(f"{public}/judge/trial/").read().decode()
    action, token = re.search(r'(?s)action="([^"]+)"\s+id="answer".*?value="(\w+)"', page).groups()
    form = urlencode({"csrfmiddlewaretoken": token, "verdict": "no"}).encode()
    assert b"Task 2 of 4" in browser.open(urllib.request.Request(public + action, form, {"Origin": public})).read()
    with pytest.raises(urllib.error.HTTPError, match="403"):
        browser.open(urllib.request.Request(public + action, form, {"Origin": "https://elsewhere.example"}))
    assert {cookie.name: cookie.secure for cookie in jar} == {"annotator": True, "csrftoken": True}
    logs = (folder / "access.log").read_text() + serve.log.read_text()
    assert ("/judge/trial/" in logs, link.split("/")[-2] in logs) == (True, False)


def test_the_defaults_are_private(tmp_path):
    with Site(tmp_path) as site:
        serve = site.serve("--no-worker")
        sockets = [found for process in site.family(serve) for found in process.net_connections()]
        assert {found.laddr.ip for found in sockets} == {"127.0.0.1"}
        assert [path.stat().st_mode & 0o077 for path in (site.home, site.home / "secret-key")] == [0, 0]
        assert b"URLconf" not in site.request("GET", "/nothing")[1]
