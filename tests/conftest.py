import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from evalsite.cli import collect_rarely

settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
collect_rarely()

SHARED = Path(__file__).parents[2] / "shared"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"CI may skip only GPU tests: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return SHARED


@pytest.fixture
def admin(db):
    from tests.support.rounds import signed_in

    return signed_in("admin")


@pytest.fixture
def site(tmp_path):
    """An empty site that runs as real processes, on the same kind of database as the other tests."""
    from tests.support.site import Site, fresh_database

    with fresh_database() as url, Site(tmp_path, DATABASE_URL=url) as running:
        yield running


@pytest.fixture(scope="session")
def captions():
    from generation.latent import load

    return load("starter:captions", precision="float32", device="cpu")


@pytest.fixture(scope="session")
def small_lm(tmp_path_factory):
    """The folder of a small random language model."""
    from tests.support.language_models import save_small_model

    return save_small_model(tmp_path_factory.mktemp("models") / "small-lm")


@pytest.fixture(scope="session")
def downloaded():
    """Gives the folder of a model on the Hub. Only CI fetches one that is not in the cache."""
    from huggingface_hub import snapshot_download

    def folder_of(name):
        wanted = {"allow_patterns": ["*.json", "*.txt", "model.safetensors"], "ignore_patterns": ["*/*"]}
        may_fetch = os.environ.get("CI") or os.environ.get("TEST_DOWNLOADS")
        with suppress(OSError):
            folder = Path(snapshot_download(name, local_files_only=not may_fetch, **wanted))
            if (folder / "model.safetensors").exists():
                return folder
        pytest.skip(f"needs {name} from Hugging Face; set TEST_DOWNLOADS=1 to fetch it")

    return folder_of
