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
