"""The thresholds of the built-in phases. docs/sleep.md explains each."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from dormio import vocabulary

Days = Annotated[float, Field(gt=0, le=36_500)]

VITAL = vocabulary.VITAL
VITAL_IMPORTANCE = 0.9


class Settings(BaseModel, frozen=True):
    history_days: Days = 30
    recall_days: Days = 14
    strengthen_recalls: PositiveFloat = 2
    links_per_fact: PositiveInt = 3
    together_turns: PositiveInt = 2
    entity_episodes: PositiveInt = 2
    entity_finder: Literal["rules", "spacy", "model"] = "rules"
    spacy_model: str = "en_core_web_sm"
    edits_yield_to_user: bool = False
    summariser: Literal["rules", "model"] = "rules"
    cluster_size: Annotated[int, Field(ge=2, le=50)] = 3
    summary_days: Days = 7
    decay_days: Days = 30
    half_life_days: Days = 90
    prune_days: Days = 90
    prune_importance: Annotated[float, Field(ge=0, le=1)] = 0.3
