import io
import json

import pandas as pd

from generation.inputs.checkpoints import STARTER, find_checkpoint
from tests.support.hub import hub
from tests.support.rounds import SMALL_STUDY


def test_a_round_takes_its_model_and_its_corpus_from_the_hub(site):
    model = {path.name: path.read_bytes() for path in (STARTER / "captions").iterdir()} | {"setup.py": b"raise"}
    corpus = io.BytesIO()
    pd.DataFrame({"premise": (STARTER / "corpus.txt").read_text().splitlines()[:120]}).to_parquet(corpus)
    entry = {"name": "zebra", "checkpoint": "hf://lab/captions", "corpus": "hf://datasets/lab/set/plain/train.parquet"}
    with hub({"lab/captions": model, "datasets/lab/set": {"plain/train.parquet": corpus.getvalue()}}) as address:
        site.env |= {"HF_ENDPOINT": address, "HF_HOME": str(site.folder / "hub"), "NO_PROXY": "127.0.0.1"}
        site.env |= {"HF_HUB_CACHE": str(site.folder / "hub"), "HF_HUB_OFFLINE": "0", "HF_TOKEN": ""}
        missing = site.attempt(
            "create_round", site.study_file(SMALL_STUDY | {"models": [entry | {"checkpoint": "hf://lab/x"}]})
        )
        site.run("create_round", site.study_file(SMALL_STUDY | {"models": [entry]}), "--wait")
    assert "lab/x could not be fetched from Hugging Face" in missing.stderr
    recorded = json.loads(site.exported("small", "provenance.json"))["models"]["zebra"]
    assert (recorded["hash"], recorded["sentences"]) == (find_checkpoint("starter:captions").content_hash(), 120)
    assert not list(site.folder.rglob("setup.py"))
