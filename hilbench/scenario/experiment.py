"""The `experiment:` key: the question that a run should end by answering."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from hilbench.inputs.schema import Lower, Schema
from hilbench.scenario.keys import split_key, value_at, with_value
from hilbench.scenario.settings import Settings, Share

Type = Literal["paced", "soak", "ramp", "zones", "corun", "pipeline", "fusion"]

# Throttling is what these three look for, so it does not make their cases suspect.
_EXPECTED = ["throttled", "lock-not-held"]
_DEFAULTS: dict[str, dict[str, Any]] = {
    "soak": {"measure.duration": "10min", "allow": _EXPECTED},
    "ramp": {
        "measure.duration": "15min",
        "measure.until": "settled",
        "conditions.max_skin": "off",
        "allow": _EXPECTED,
    },
    "zones": {"measure.duration": "5min", "allow": _EXPECTED},
    "pipeline": {"measure.warmup": 10, "measure.iterations": 700},
    "fusion": {"measure.duration": "10s"},
}
_OTHER_LENGTH = {"measure.duration": "iterations", "measure.iterations": "duration"}
_OWN_KEYS = {"margin": "ramp", "max_spread": "zones", "expect_fusion": "fusion"}


def type_alone(value: Any) -> Any:
    return value if isinstance(value, dict) else {"type": value}


class Experiment(Schema):
    type: Annotated[Type, Lower]
    margin: Share = 10.0
    max_spread: Share = 15.0
    expect_fusion: bool = False

    @model_validator(mode="after")
    def _keys_belong(self) -> Self:
        for key, owner in _OWN_KEYS.items():
            if key in self.model_fields_set and self.type != owner:
                raise ValueError(f"`{key}` belongs to the {owner} experiment")
        return self

    def with_defaults(self, settings: dict[str, Any]) -> dict[str, Any]:
        """The settings as written, with this experiment's own where they say nothing."""
        for key, value in _DEFAULTS.get(self.type, {}).items():
            has_other_length = key in _OTHER_LENGTH and value_at(settings, ("measure", _OTHER_LENGTH[key]))
            if value_at(settings, split_key(key)) is None and not has_other_length:
                settings = with_value(settings, split_key(key), value)
        return settings

    def companions(self, settings: Settings, swept: Sequence[str]) -> list[dict[str, str]]:
        """The settings that tell apart the cases which this one becomes. Raises ValueError if it does not fit."""
        needs = {
            "paced": (
                any(stream.load.rate for stream in settings.running().values()),
                "a `load` with a `rate`",
            ),
            "ramp": (len(swept) == 1, "a `sweep` of exactly one key, from light to heavy"),
            "zones": (settings.conditions.ambient is not None, "a sweep of `conditions.ambient`"),
            "corun": (len(settings.streams) > 1 and not settings.pipeline, "two or more `streams`"),
            "pipeline": (len(settings.streams) > 1, "its stages as two or more `streams`"),
        }
        fits, what = needs.get(self.type, (True, ""))
        if not fits:
            raise ValueError(f"the {self.type} experiment needs {what}")
        if settings.measure.rounds > 1 and self.type != "paced":
            raise ValueError(f"the {self.type} experiment cannot be measured in rounds")
        if self.type == "corun" and not settings.alone:
            return [*({"alone": name} for name in settings.streams), {}]
        if self.type == "pipeline" and not settings.pipeline:
            return [{"pipeline": "series"}, {"pipeline": "overlapped"}]
        return [{}]
