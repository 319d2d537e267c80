"""The `experiment:` key: the question that a run should end by answering."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from hilbench.inputs.schema import Lower, Schema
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

    @property
    def defaults(self) -> dict[str, Any]:
        """Settings by dotted key, for where the scenario says nothing."""
        return _DEFAULTS.get(self.type, {})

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
