import io
import json
import os
import socket
import subprocess
import sys

import pandas as pd

from generation.inputs.checkpoints import STARTER, find_checkpoint
from tests.support.hub import GATED, commit_of, hub, hub_variables
from tests.support.rounds import SMALL_STUDY
from tests.support.site import wait_until


def files_of(model):
    return {path.name: path.read_bytes() for path in (STARTER / model).iterdir()}


def find_in_another_process(source, address, folder):
    script = "import sys; from generation.inputs import checkpoints, hub; hub.TIMEOUT_SECONDS = 1; "
    script += "print(checkpoints.find_checkpoint(sys.argv[1]).folder.name)"
    env = os.environ | hub_variables(address, folder)
    done = subprocess.run([sys.executable, "-c", script, source], env=env, capture_output=True, text=True, timeout=60)
    return done.stdout.strip() or done.stderr.splitlines()[-1]


def test_a_round_keeps_to_the_commit_that_it_began_with(site):
    model = files_of("captions") | {"setup.py": b"raise"}
    corpus = io.BytesIO()
    pd.DataFrame({"premise": (STARTER / "corpus.txt").read_text().splitlines()[:120]}).to_parquet(corpus)
    entry = {
        "name": "zebra",
        "checkpoint": "hf://lab/captions@main",
        "corpus": "hf://datasets/lab/set/plain/train.parquet",
    }
    repositories = {"lab/captions": model, "datasets/lab/set": {"plain/train.parquet": corpus.getvalue()}}
    with hub(repositories) as address:
        site.env |= hub_variables(address, site.folder)
        site.run("create_round", site.study_file(SMALL_STUDY | {"models": [entry]}), "--wait")
        repositories["lab/captions"] = files_of("captions-small-latent")
        assert find_in_another_process("hf://lab/captions", address, site.folder) != commit_of(model)
    assert "+0.0  a man runs." in site.run("explore", "small", "zebra", "pca", 1, "A man runs.")
    recorded = json.loads(site.exported("small", "provenance.json"))["models"]["zebra"]
    assert (recorded["hash"], recorded["sentences"]) == (find_checkpoint("starter:captions").content_hash(), 120)
    assert recorded["commits"][0] == f"hf://lab/captions@{commit_of(model)}"
    assert not list(site.folder.rglob("setup.py"))


def test_a_silent_hub_does_not_hang_a_cached_model(tmp_path):
    with hub({"lab/captions": files_of("captions")}) as address:
        commit = find_in_another_process("hf://lab/captions", address, tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert (
            find_in_another_process("hf://lab/captions", address, tmp_path) == commit == commit_of(files_of("captions"))
        )


def test_a_refusal_by_the_hub_keeps_its_cause(tmp_path):
    with hub({}) as address:
        missing, gated = (find_in_another_process(f"hf://{name}", address, tmp_path) for name in ("lab/x", GATED))
    assert "lab/x could not be fetched from Hugging Face" in missing
    assert "is restricted" in gated
    assert "HF_TOKEN" in gated


def test_a_language_model_is_sized_before_a_worker_fetches_it(site, small_lm):
    files = {path.name: path.read_bytes() for path in small_lm.iterdir()}
    repositories = {
        "lab/small": files | {"own.py": b"raise"},
        "lab/large": files | {"model.safetensors": bytes(3 * 10**6)},
    }
    repositories["lab/captions"] = files_of("captions")
    script = """if True:
        from tests.support.rounds import form_of, signed_in, words_of
        admin = signed_in("admin")
        fields = dict(name="s", kind="causal", methods="pca", directions=1, tasks_per_direction=1, seed=0, annotators=1)
        fields |= dict(answers_per_task=1, stop="never", reading="paper", attention_checks=0, mark_changes="on")
        for source in ("lab/large", "lab/captions", "lab/small"):
            page = admin.post("/new/", fields | {"lm1_source": source})
            print(words_of(page))
        action, hidden = form_of(page, "Start generating")
        admin.post(action, hidden | {"study": page.context["text"], "start": ""})
    """
    setup = "import django, django.test.utils as utils; django.setup(); utils.setup_test_environment()\n"
    with hub(repositories) as address:
        site.env |= hub_variables(address, site.folder) | {"LATENTJURY_DOWNLOAD_GB": "0.001"}
        site.run("add_user", "someone", "--role", "admin")
        env = site.env | {"DJANGO_SETTINGS_MODULE": "evalsite.settings"}
        pages = subprocess.run([sys.executable, "-c", setup + script], env=env, capture_output=True, text=True)
        assert "is a download of 3 MB, and this site's limit is 1 MB" in pages.stdout, pages.stderr
        assert "From the Hub, pages and the API take only those" in pages.stdout
        assert "small takes 1 MB, with 3 layers of width 32. A worker will download it" in pages.stdout
        assert not list(site.folder.rglob("model.safetensors"))
        site.start("worker")
        wait_until(lambda: '"ready"' in site.run("manage_round", "s"))
    assert "The hotel" not in site.run("explore", "s", "small", "pca", 1, "The hotel")  # with the Hub gone
    assert not list(site.folder.rglob("own.py"))
