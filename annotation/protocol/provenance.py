"""What generation records about a round, beyond its study."""

from pydantic import BaseModel, ConfigDict, Field

from annotation.protocol.rules import Wording


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Magnitude(Record):
    m: float
    automatic: bool
    reached: bool  # whether the rule for it was met
    lowest: bool = False  # whether it was met at the smallest that is tried


class ModelRecord(Record):
    """What is known of any kind of model."""

    hash: str
    corpus_hash: str | None = None
    vector_hashes: dict[str, str] = Field(default_factory=dict)
    commits: list[str] = Field(default_factory=list)
    precision: str
    latent_size: int
    sentences: int
    blank_lines: int = 0
    damaged_lines: int = 0
    long_lines: int = 0
    cumulative_variance: list[float]
    magnitudes: dict[str, Magnitude] = Field(default_factory=dict)
    computed_on: list[dict[str, str]] = Field(default_factory=list)


class AutoencoderRecord(ModelRecord):
    optimus_format: bool
    reconstructed: float


class Provenance(Record):
    models: dict[str, AutoencoderRecord] = Field(default_factory=dict)
    # Each Hugging Face address of the study, with the commit that it led to.
    commits: dict[str, str] = Field(default_factory=dict)
    # As the study gave it, once an admin has edited it.
    first_wording: Wording | None = None
    # Of a dry run: the key of the round that it copies.
    copy_of: str | None = None
