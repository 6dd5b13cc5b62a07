import pytest
from django.core.management import CommandError, call_command

from annotation.models import Round
from annotation.protocol.study import parse_study
from generation.inputs.checkpoints import STARTER

MODEL = '\n[[models]]\nname = "m"\ncheckpoint = "starter:captions"\n'


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("direction = 5" + MODEL, "direction: there is no such key"),
        (MODEL + "corpos = 'x'", r"models\[1\]\.corpos: there is no such key"),
        ("directions = '20'" + MODEL, "directions: must be a valid integer, not '20'"),
        ("directions = 0" + MODEL, "directions: must be greater"),
        ("directions = 300" + MODEL, "directions: 300 is more than the 256 latent dimensions of m"),
        ("methods = ['pca', 'svd']" + MODEL, "methods: 'svd' is not one of"),
        ("methods = ['pca', 'pca']" + MODEL, "methods: has 'pca' twice"),
        ("stop = 'soon'" + MODEL, "stop: must be 'never', 'settled' or 'lead'"),
        ("magnitude = -1" + MODEL, "magnitude: must be"),
        ("magnitude = {pca = 5}" + MODEL, "magnitude: 'random' has none"),
        ("answers_per_task = 13" + MODEL, "answers_per_task"),
        ("directions = 10000\ntasks_per_direction = 100" + MODEL, "the limit is 1,000,000"),
        ("categories = ['Tense', 'N/A']" + MODEL, "categories: .*'N/A'"),
        ("", "models: this key is required"),
        (MODEL + MODEL, "models: has 'm' twice"),
        (MODEL.replace("starter:captions", "gone"), r"models\[1\]\.checkpoint: .*gone does not exist"),
        (MODEL + "corpus = 'gone.txt'", r"models\[1\]\.corpus: .*gone\.txt does not exist"),
        (MODEL + "corpus = 'empty.txt'", r"models\[1\]\.corpus: empty\.txt has 0 distinct sentences"),
        (MODEL + "corpus = 'few.txt'", r"models\[1\]\.corpus: few\.txt has 1 distinct .* needs 80"),
        ("seed = ", "not valid TOML"),
    ],
    ids=range(20),
)
def test_a_faulty_study_is_refused_before_any_work_by_its_field(tmp_path, study, message):
    (tmp_path / "empty.txt").write_text("\n\n")
    (tmp_path / "few.txt").write_text("The same.\n" * 200)
    (tmp_path / "study.toml").write_text(f'name = "s"\n{study}', encoding="utf-8-sig")
    with pytest.raises(CommandError, match=message):
        call_command("create_round", tmp_path / "study.toml")
    assert not Round.objects.exists()


def test_the_bundled_studies_have_the_papers_shape():
    starter, paper = (parse_study((STARTER / f"{name}.toml").read_text(), name) for name in ("starter", "paper"))
    assert starter.task_count == paper.task_count == 900
    assert [paper.magnitude_of(paper.models[0], method) for method in paper.methods] == [10, 10, 5]
    assert (paper.max_sentences, paper.mark_changes) == (20, False)
