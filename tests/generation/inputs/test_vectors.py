import json
import tracemalloc

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from annotation.errors import Refused
from generation.inputs.pairs import read_pairs
from generation.inputs.vector_files import open_vectors
from generation.inputs.vectors import Site, choose_layer, take_directions

ROWS = [[3.0, 4.0], [0.0, -2.0]]
UNIT = np.array([[0.6, 0.8], [0, -1]])
FEATURES = torch.tensor([[index, 1.0] for index in range(50)])


class Runs:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def taken(path, rows=None, layer=None, width=2, seed=0, most=5):
    file = open_vectors(path)
    layer = choose_layer(layer, [file], layers=12)
    return take_directions(file, Site(width, True, 6 if layer is None else layer, 12), rows, most, seed)


def dictionary(folder, weights="sae_weights.safetensors", config=None, name="W_dec", features=FEATURES):
    folder.mkdir(parents=True, exist_ok=True)
    if weights.endswith(".npz"):
        np.savez(folder / weights, **{name: features.numpy(), "b_dec": np.zeros(2)})
    else:
        save_file({name: features.bfloat16(), "b_dec": torch.zeros(2)}, folder / weights)
    if config:
        (folder / ("config.json" if weights.startswith("params") else "cfg.json")).write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("v.npy", lambda path: np.save(path, np.array(ROWS, int))),
        ("v.safetensors", lambda path: save_file({"any": torch.tensor(ROWS).half()}, path)),
        ("V.SAFETENSORS", lambda path: save_file({"any": torch.tensor(ROWS).bfloat16()}, path)),
        ("v.json", lambda path: path.write_text(json.dumps(ROWS), encoding="utf-8-sig")),
        ("v.pt", lambda path: torch.save(torch.tensor([[9, 9], *ROWS], dtype=torch.bfloat16)[1:], path)),
        ("numpy.pt", lambda path: torch.save({6: np.array(ROWS), 7: np.ones(2)}, path)),
    ],
)
def test_plain_vectors_are_read_at_unit_length(tmp_path, name, save):
    save(tmp_path / name)
    found = taken(tmp_path / name)
    assert (found.vectors, found.labels) == (pytest.approx(UNIT), [None, None])


def test_named_vectors_keep_their_names(tmp_path):
    (tmp_path / "v.json").write_text(json.dumps({"joy": ROWS[0], "fear": ROWS[1], "model": "gpt2"}))
    assert taken(tmp_path / "v.json").labels == ["joy", "fear"]


def test_published_files_are_read(shared):
    files = shared / "steering/files"
    assert taken(files / "gpt2-sentiment/das_simple_train_ADJ_layer6.json", width=768).vectors.shape == (1, 768)
    temporal = files / "gpt2-temporal/temporal_steering.json"
    fourth = np.array(json.loads(temporal.read_text())["layer_vectors"]["4"])
    assert taken(temporal, layer=4, width=768).vectors[0] == pytest.approx(fourth / np.linalg.norm(fourth), abs=1e-6)
    for name in ("task_vector_layer-10.npy", "vec_ep20_layer15.pt"):
        assert open_vectors(files / "easysteer" / name).only_layer is None
        with pytest.raises(Refused, match=r"of width \d{4}, and the model's width is 768"):
            taken(files / "easysteer" / name, width=768)


@pytest.mark.parametrize(
    ("folder", "weights", "config", "layer"),
    [
        ("sae", "sae_weights.safetensors", {"hook_point": "blocks.8.hook_resid_pre"}, 7),
        ("sae", "sae_weights.safetensors", {"hook_name": "blocks.8.hook_resid_post"}, 8),
        ("sae", "sae_weights.safetensors", {"metadata": {"hook_name": "model.layers.0"}}, 0),
        ("run/layers.3", "sae.safetensors", {"d_in": 2, "transcode": False}, 3),
        ("gemma-scope-2b-pt-res/layer_9/width_16k/average_l0_7", "params.npz", None, 9),
        ("resid_post/layer_4_width_16k_l0_medium", "params.safetensors", None, 4),
        ("scope", "params.safetensors", {"hf_hook_point_in": "model.layers.5.output"}, 5),
    ],
)
def test_a_dictionary_gives_its_layer_and_its_features_by_number(tmp_path, folder, weights, config, layer):
    path = dictionary(tmp_path / folder, weights, config, "w_dec" if weights == "params.safetensors" else "W_dec")
    assert choose_layer(None, [open_vectors(path)], 12) == open_vectors(path / weights).only_layer == layer
    found = taken(path, rows=[1, 0])
    assert (found.labels, found.vectors) == ([1, 0], pytest.approx(np.array([[0.5**0.5] * 2, [0, 1]])))
    with pytest.raises(Refused, match=f"belongs at layer {layer}, .* the study's layer is 11"):
        taken(path, layer=11)


@pytest.mark.parametrize(
    ("folder", "weights", "config", "message"),
    [
        (
            "sae",
            "sae_weights.safetensors",
            {"hook_name": "blocks.8.attn.hook_z"},
            "hook_z, which is outside the residual",
        ),
        (
            "sae",
            "sae_weights.safetensors",
            {"hook_name": "blocks.8.hook_resid_mid"},
            "hook_resid_mid, which is outside",
        ),
        ("sae", "sae_weights.safetensors", {"hook_name": "blocks.0.hook_resid_pre"}, "the embeddings"),
        ("sae", "sae_weights.safetensors", {"normalize_activations": "covariance_whitening"}, "whitened"),
        ("layers.3.mlp", "sae.safetensors", {"d_in": 2}, "layers.3.mlp, which is outside"),
        ("layers.3", "sae.safetensors", {"transcode": True}, "a transcoder"),
        ("gemma-scope-2b-pt-mlp/layer_9/width_16k/average_l0_7", "params.npz", None, "pt-mlp, which is outside"),
        ("attn_out/layer_4_width_16k_l0_medium", "params.safetensors", None, "attn_out, which is outside"),
        ("lone", "params.npz", None, "does not record its layer"),
        ("layers.12", "sae.safetensors", None, "has the layers 0 to 11"),
    ],
)
def test_a_dictionary_from_elsewhere_is_refused_by_name(tmp_path, folder, weights, config, message):
    with pytest.raises(Refused, match=message):
        taken(dictionary(tmp_path / folder, weights, config))


def test_a_dictionary_is_sampled_by_the_seed_without_its_dead_features(tmp_path):
    path = dictionary(tmp_path / "h.1", features=FEATURES * (torch.arange(50) % 2)[:, None])
    first, again, other = (taken(path, seed=seed).labels for seed in (0, 0, 1))
    assert first == again != other
    assert [label % 2 for label in first] == [1] * 5


@pytest.mark.parametrize("weights", ["params.npz", "sae.safetensors"])
def test_a_dictionary_is_read_in_slices(tmp_path, weights):
    path = dictionary(tmp_path / "h.1", weights, features=torch.ones(4000, 4000))
    tracemalloc.start()
    taken(path, rows=[0, 3999], width=4000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 4000 * (2.5 if weights.endswith(".npz") else 0.1)


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("v.npy", lambda path: np.save(path, np.ones((2, 3))), "width 3, and the model's width is 2. .* columns"),
        ("v.npy", lambda path: np.save(path, [[1, 1], [1, np.nan]]), r"Row 1 of .*v\.npy, counted from 0, holds NaN"),
        ("v.npy", lambda path: np.save(path, np.zeros((2, 2))), "Row 0 .* all zeros"),
        ("v.npy", lambda path: np.save(path, np.ones((0, 2))), "has no directions"),
        ("v.npy", lambda path: np.save(path, np.array([{}, {}])), "cannot be read"),
        ("v.npy", lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer"),
        ("v.gguf", lambda path: path.write_bytes(b"GGUF\3"), "many layers at once"),
        (
            "v.json",
            lambda path: path.write_text('{"layer_vectors": {"1": [1, 2], "2": [1, 2]}}'),
            "1 and 2, and not for 6",
        ),
        ("v.json", lambda path: path.write_text('[["1", "2"]]'), "not plain numbers"),
        ("v.json", lambda path: path.write_text("[[1, 2], [1]]"), "cannot be read"),
        ("v.pt", lambda path: torch.save(torch.ones(13, 2), path), "may be directions, or one direction at each layer"),
        ("v.pt", lambda path: torch.save(Runs(path.with_name("ran")), path), "only their own code can open"),
    ],
    ids=range(12),
)
def test_faulty_vectors_are_named(tmp_path, name, save, message):
    save(tmp_path / name)
    with pytest.raises(Refused, match=message):
        taken(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "joy.jsonl",
            '{"concept": "joy", "positive": "a", "negative": "b"}\n\n'
            '{"concept": "Joy", "positive": "c", "negative": "d"}',
        ),
        ("joy.json", '[{"positive": "a", "negative": "b"}, {"positive": "c", "negative": "d"}]'),
        ("other.csv", "\ufeffMy pairs\nConcept;Positive;Negative\njoy;a;b\n;;\njoy;c;d\n"),
        ("joy.tsv", "negative\tpositive\nb\ta\nd\tc\n"),
    ],
)
def test_pairs_are_read_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert [vars(contrast) for contrast in read_pairs(tmp_path / name)] == [
        {"concept": "joy", "positives": ["a", "c"], "negatives": ["b", "d"]}
    ]


def test_a_stray_stop_does_not_split_a_concept_in_two(tmp_path):
    (tmp_path / "p.csv").write_text("concept,positive,negative\njoy,a,b\njoy.,c,d\n")
    with pytest.raises(Refused, match=r"has both 'joy' and 'joy\.'"):
        read_pairs(tmp_path / "p.csv")


def test_half_a_pair_is_refused(tmp_path):
    (tmp_path / "p.csv").write_text("positive,negative\na,b\nc,\n")
    with pytest.raises(Refused, match=r"Pair 2 of p\.csv lacks"):
        read_pairs(tmp_path / "p.csv")
