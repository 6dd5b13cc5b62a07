import pytest
import safetensors.numpy
from django.core.management import call_command

from analysis.exports import Export
from annotation.protocol.shape import PAPER_SHAPE
from annotation.protocol.study import Study
from generation.jobs import explorer, queue
from generation.jobs.planning import create_round
from generation.jobs.worker import run_waiting_jobs
from generation.latent import explore, load
from generation.models import Worker
from tests.support.rounds import SMALL_STUDY, generated_round

pytestmark = pytest.mark.django_db


def queued_round(**changes):
    return create_round(Study(**SMALL_STUDY | changes), actor="test")


ADDRESS = "/rounds/small/explore/?direction=2&sentence=A+man+runs."


@pytest.fixture
def direction():
    return generated_round().directions.get(method="pca", number=2)


@pytest.fixture
def versions(direction):
    Worker.objects.create(name="test")
    explorer.versions_along(direction, "A man runs.", wait_seconds=0)
    run_waiting_jobs()
    return explorer.versions_along(direction, "A man runs.", wait_seconds=0)


def test_the_explorer_needs_a_worker(direction, admin):
    assert "No worker is running" in admin.get(ADDRESS).text


def test_a_question_goes_ahead_of_generation(direction):
    Worker.objects.create(name="test")
    queued_round(name="waiting")
    assert explorer.versions_along(direction, "A man runs.", wait_seconds=0) is None
    assert queue.claim_next().kind == "explore"


def test_the_page_marks_changes_from_the_reconstruction(versions, admin):
    assert versions[explorer.stops(PAPER_SHAPE).index(0)] == "a man runs."
    assert "<mark>" in admin.get(ADDRESS).text


def test_the_command_gives_the_pages_versions(versions, capsys):
    call_command("explore", "small", "zebra", "pca", "2", "A man runs.")
    assert [line[6:] for line in capsys.readouterr().out.splitlines()] == versions


def test_python_gives_the_pages_versions_from_the_exported_vectors(direction, versions):
    vector = safetensors.numpy.load(b"".join(Export(direction.round).content("vectors.safetensors")))["zebra/pca"][1]
    options = {"top_p": 0.9, "seed": direction.seeds["decoding"], "max_tokens": 24}
    shifts = [10 * stop for stop in explorer.stops(PAPER_SHAPE)]
    assert explore(load("starter:captions"), "A man runs.", vector, shifts, **options) == versions
