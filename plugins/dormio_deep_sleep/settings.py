"""The thresholds of the built-in phases."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from dormio import vocabulary

Days = Annotated[float, Field(gt=0, le=36_500)]

VITAL = vocabulary.VITAL
VITAL_IMPORTANCE = 0.9


class Settings(BaseModel, frozen=True):
    history_days: Days = 30
    """How long a run can be undone."""
    recall_days: Days = 14
    """How far back recalls are counted."""
    strengthen_recalls: PositiveFloat = 2
    """The recalls that raise a fact's importance. One through an edge counts half."""
    links_per_fact: PositiveInt = 3
    """The most links of one kind from a fact."""
    together_turns: PositiveInt = 2
    """How often two facts must be recalled together to be linked."""
    entity_episodes: PositiveInt = 2
    """How often a name must recur to become an entity."""
    entity_finder: Literal["rules", "spacy", "model"] = "rules"
    """`rules` goes by capital letters, so use another for German or lower-case chat."""
    spacy_model: str = "en_core_web_sm"
    """The spaCy pipeline, which you install yourself."""
    edits_yield_to_user: bool = False
    """Let what the user says later replace a profile fact that was edited by hand."""
    summariser: Literal["rules", "model"] = "rules"
    """`rules` quotes its sources. Only a model's summaries are recalled."""
    cluster_size: Annotated[int, Field(ge=2, le=50)] = 3
    """The fewest linked facts that get a summary."""
    summary_days: Days = 7
    """The age at which a conversation is summarised."""
    decay_days: Days = 30
    """Unused days before a fact starts to fade."""
    half_life_days: Days = 90
    """How fast it fades."""
    prune_days: Days = 90
    """Unused days before a record can be archived."""
    prune_importance: Annotated[float, Field(ge=0, le=1)] = 0.3
    """More important records are never archived."""
