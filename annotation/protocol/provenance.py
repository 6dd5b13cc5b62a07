"""What generation records about a round, beyond its study."""

from pydantic import BaseModel, ConfigDict, Field

from annotation.protocol.rules import Wording


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Magnitude(Record):
    m: float  # where each direction has its own, their median
    automatic: bool
    reached: bool  # whether the rule for it was met
    lowest: bool = False  # whether it was met at the smallest that is tried


class ModelRecord(Record):
    """What is known of any kind of model."""

    hash: str
    corpus_hash: str | None = None
    vector_hashes: dict[str, str] = Field(default_factory=dict)
    # By method: the model that a dictionary names as its own, where that does not look like this one.
    foreign_vectors: dict[str, str] = Field(default_factory=dict)
    # By method: how many pairs each concept had, and how many of a file's directions were past the study's number.
    pairs: dict[str, dict[str, int]] = Field(default_factory=dict)
    left_out: dict[str, int] = Field(default_factory=dict)
    sampled: list[str] = Field(default_factory=list)  # the methods whose directions were drawn from a dictionary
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
    own_code: bool = False


class CausalRecord(ModelRecord):
    architecture: str
    layer: int
    layers: int
    block: str  # the module to whose output the shift is added
    median_norm: float
    prompts: int  # that tasks are drawn from
    prompts_hash: str
    long_prompts: int  # skipped, since the model could not hold them with their continuation
    damaged_prompts: int = 0
    calibrated_on_bundled: bool  # for want of spare prompts of the study's own


class Provenance(Record):
    models: dict[str, AutoencoderRecord | CausalRecord] = Field(default_factory=dict)
    # Each Hugging Face address of the study, with the commit that it led to.
    commits: dict[str, str] = Field(default_factory=dict)
    # As the study gave it, once an admin has edited it.
    first_wording: Wording | None = None
    imported_decoys: bool = False  # or else any were mixed here
    # What a seat was expected to take when the round opened, and so what people were promised pay for.
    planned_minutes: float | None = None
    erased: int = 0  # people
    highest_erased: int = 0  # of their numbers, so that no pseudonym is given out twice
    # Of a dry run: the key of the round that it copies.
    copy_of: str | None = None
