import numpy as np
import pytest
from safetensors.numpy import save_file

from annotation.errors import Refused
from generation.inputs.vectors import read_vectors


def test_own_vectors_are_read_at_unit_length(tmp_path):
    np.save(tmp_path / "v.npy", np.array([[3, 4], [0, -2], [0, 0]]))
    save_file({"anything": np.array([[3, 4], [0, -2]], np.float16)}, tmp_path / "v.safetensors")
    for name in ("v.npy", "v.safetensors"):
        assert read_vectors(tmp_path / name, 2, 2) == pytest.approx(np.array([[0.6, 0.8], [0, -1]]))


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        (np.ones((2, 3)), r"v\.npy holds float64 of shape \(2, 3\); it needs a row of 2"),
        (np.array([[1, 1], [1, np.nan]]), r"Row 2 of .*v\.npy holds NaN"),
        (np.zeros((2, 2)), "Row 1 .* all zeros"),
        (np.ones(2), "has 1 directions, and the study asks for 2"),
        (np.array([{}, {}]), "cannot be read"),
    ],
    ids=range(5),
)
def test_faulty_vectors_are_named(tmp_path, vectors, message):
    np.save(tmp_path / "v.npy", vectors)
    with pytest.raises(Refused, match=message):
        read_vectors(tmp_path / "v.npy", 2, 2)
