"""The built-in methods of finding directions, by name. `generation.method.directions` computes them."""

METHODS = {
    "random": "Random",
    "coordinate": "Coordinate",
    "coordinate_low": "Coordinate (low variance)",
    "coordinate_random": "Coordinate (random)",
    "ica": "ICA",
    "pca": "PCA",
}
DECOY = "decoy"  # stands for the method of a decoy
# Those whose directions are a sample, so that more of them make the same claim.
SAMPLED = ("random", "coordinate_random")
MOST_GROUPS = 50  # models, and likewise methods


def method_label(name: str) -> str:
    return METHODS.get(name, name)


def method_order(name: str) -> tuple[int, str]:
    """The paper's order, then any other methods by name."""
    if name in METHODS:
        return list(METHODS).index(name), name
    return len(METHODS), name
