"""A scenario file, and the cases that it expands to."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, create_model

from hilbench.errors import InputError
from hilbench.inputs import shipped
from hilbench.inputs.document import Document, KeyPath, load_document
from hilbench.inputs.names import suggest, unknown
from hilbench.inputs.schema import Count, Listed, Schema, check_format, validate
from hilbench.inputs.secrets import FROM_HOST, has_mask, masked_params, texts
from hilbench.inputs.units import format_hz
from hilbench.scenario.experiment import Experiment, type_alone
from hilbench.scenario.keys import Override, origin_of, split_key, sweepable_keys, with_value
from hilbench.scenario.placeholders import fill_placeholders
from hilbench.scenario.settings import Settings
from hilbench.scenario.sweep import (
    MAX_CASES,
    as_list,
    rule_matches,
    same_value,
    sweeps_all_steps,
    swept_values,
)

FORMAT = 1
GATE_ROUNDS = 10
VARIANT = "variant"

StepsOf = Callable[[str], Sequence[int]]


class _OwnKeys(Schema):
    format: Count = FORMAT
    name: str | None = None
    description: str | None = None
    device: str | None = None
    profile: str | None = None
    seed: Annotated[Count, Field(ge=0)] = 0
    sweep: dict[str, Any] = Field(default_factory=dict)
    variants: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    exclude: Annotated[tuple[dict[str, Any], ...], Listed] = ()
    experiment: Annotated[Experiment, BeforeValidator(type_alone)] | None = None


if TYPE_CHECKING:
    Header = _OwnKeys
else:
    # The top level. The sections of `Settings` are checked for each case, since a sweep can complete them.
    Header = create_model("Header", __base__=_OwnKeys, **dict.fromkeys(Settings.model_fields, (Any, None)))


@dataclass(frozen=True)
class Case:
    id: str
    name: str
    params: Mapping[str, Any]
    settings: Settings
    document: Document
    overrides: tuple[Override, ...]

    def error(self, path: KeyPath, cause: str) -> InputError:
        """A mistake at a key of the settings, placed on the line that gave this case its value."""
        return self.document.error(origin_of(self.overrides, path), cause)


@dataclass(frozen=True)
class Scenario:
    document: Document
    header: Header
    extra: tuple[Override, ...] = ()

    @cached_property
    def name(self) -> str:
        return self.header.name or Path(self.document.source).stem

    def with_overrides(self, values: Mapping[str, Any], option: str) -> "Scenario":
        """The same with dotted keys set from the command line, over whatever the file says."""
        overrides = [Override(split_key(key), value, (f"{option} {key}",)) for key, value in values.items()]
        for override in overrides:
            if swept := [key for key in self.header.sweep if split_key(key) == override.path]:
                raise self.document.error(("sweep", swept[0]), f"is swept, so {option} cannot set it")
        return replace(self, extra=(*self.extra, *overrides)) if overrides else self

    def as_gate(self) -> "Scenario":
        """In rounds, unless the scenario says how many or cannot have any. One launch says nothing of the next."""
        settings = [case.settings for case in self.cases()]
        has_rounds = any("rounds" in each.measure.model_fields_set for each in settings)
        if has_rounds or self.header.experiment or any(each.streams for each in settings):
            return self
        rounds = min([GATE_ROUNDS, *(each.measure.iterations or GATE_ROUNDS for each in settings)])
        return self.with_overrides({"measure.rounds": rounds}, "--baseline")

    def cases(self, steps_of: StepsOf | None = None) -> list[Case]:
        """Without `steps_of`, `all` stands for `max` alone: enough to check the file with no device."""
        return self._expand(steps_of) if steps_of and self._needs_a_device else list(self._cases_anywhere)

    @cached_property
    def _cases_anywhere(self) -> list[Case]:
        return self._expand(None)

    @property
    def _needs_a_device(self) -> bool:
        return any(sweeps_all_steps(*item) for item in self._sweep.items())

    def _expand(self, steps_of: StepsOf | None) -> list[Case]:
        variants = {name: tuple(self._variant(name)) for name in self.header.variants}
        axes = {key: self._axis(key, steps_of) for key in self.header.sweep}
        self._check_overlap(variants)
        count = max(len(variants), 1) * math.prod(map(len, axes.values()))
        if count > MAX_CASES:
            raise self.document.error(("sweep",), f"makes {count:,} cases; the limit is {MAX_CASES:,}")
        choices = {key.lower(): [override.value for override in axis] for key, axis in axes.items()}
        self._check_exclusions(choices | ({VARIANT: list(variants)} if variants else {}), steps_of)
        cases = []
        for variant, swept in itertools.product(variants or [""], itertools.product(*axes.values())):
            params = {VARIANT: variant} if variants else {}
            params |= {key: override.value for key, override in zip(axes, swept, strict=True)}
            if not any(rule_matches(rule, params) for rule in self.header.exclude):
                cases += self._with_companions(params, (*variants.get(variant, ()), *swept, *self.extra))
        if not cases and (steps_of or not self._needs_a_device):
            raise self.document.error(("exclude",), "leaves no case")
        return cases

    @property
    def _sweep(self) -> dict[str, Any]:
        return {key.lower(): written for key, written in self.header.sweep.items()}

    def _with_companions(self, params: dict[str, Any], overrides: tuple[Override, ...]) -> list[Case]:
        """A co-run also needs each stream alone, and a pipeline both of its modes."""
        case, experiment = self._case(params, overrides), self.header.experiment
        if experiment is None:
            return [case]
        try:
            companions = experiment.companions(case.settings, list(self._sweep))
        except ValueError as error:
            raise self.document.error(("experiment",), str(error)) from error
        cases = []
        for keys in companions:
            added = [Override((key,), value, ("experiment",)) for key, value in keys.items()]
            cases.append(self._case(params | keys, (*overrides, *added)) if keys else case)
        return cases

    def _case(self, params: dict[str, Any], overrides: tuple[Override, ...]) -> Case:
        data = self._written
        for override in overrides:
            data = with_value(data, override.path, override.value)
        if self.header.experiment:
            data = self.header.experiment.with_defaults(data)
        settings = self._validated(data, overrides)
        shown = masked_params(params)
        case = Case(case_id(self.name, shown), self.name, shown, settings, self.document, overrides)
        return replace(case, settings=fill_placeholders(settings, params, case.error))

    @cached_property
    def _written(self) -> dict[str, Any]:
        sections = {name: getattr(self.header, name) for name in Settings.model_fields}
        return {name: section for name, section in sections.items() if section is not None}

    @cached_property
    def _valid_sections(self) -> dict[tuple[str, str], Any]:
        """By name and text. A sweep changes few of them from case to case, so the cases share the others."""
        return {}

    def _validated(self, data: dict[str, Any], overrides: Sequence[Override]) -> Settings:
        keys = {name: (name, repr(section)) for name, section in data.items() if isinstance(section, dict)}
        known = {name: self._valid_sections[key] for name, key in keys.items() if key in self._valid_sections}
        settings = validate(Settings, data | known, self.document, lambda path: origin_of(overrides, path))
        self._valid_sections.update({key: getattr(settings, name) for name, key in keys.items()})
        return settings

    def _axis(self, key: str, steps_of: StepsOf | None) -> list[Override]:
        written, path, origin = self.header.sweep[key], split_key(key), ("sweep", key)
        if path[0] not in Settings.model_fields:
            hint = suggest(key, sweepable_keys())
            hint = hint if hint.endswith("?") else f"For a placeholder of your own, write params.{key}"
            raise self.document.error(origin, f"unknown key to sweep. {hint}")
        try:
            if sweeps_all_steps(key.lower(), written):
                values = [format_hz(step) for step in steps_of(path[1])] if steps_of else ["max"]
            else:
                values = swept_values(written)
        except ValueError as error:
            raise self.document.error(origin, str(error)) from error
        listed = isinstance(written, list)
        return [Override(path, value, (*origin, at) if listed else origin) for at, value in enumerate(values)]

    def _variant(self, name: str) -> Iterator[Override]:
        for key, value in (self.header.variants[name] or {}).items():
            path, origin = split_key(key), ("variants", name, key)
            if path[0] not in Settings.model_fields:
                raise self.document.error(origin, unknown("key", key, sweepable_keys()))
            if len(path) == 1 and isinstance(value, dict):  # a section adds to the scenario's own
                yield from (Override(split_key(f"{key}.{k}"), v, (*origin, k)) for k, v in value.items())
            else:
                yield Override(path, value, origin)

    def _check_overlap(self, variants: Mapping[str, Sequence[Override]]) -> None:
        swept = [split_key(key) for key in self.header.sweep]
        for index, key in enumerate(self.header.sweep):
            if swept[index] in swept[:index]:
                raise self.document.error(("sweep", key), "is repeated in another letter case")
        for override in itertools.chain(*variants.values()):
            if override.path in swept:
                raise self.document.error(override.origin, "is also swept, which would overrule the variant")

    def _check_exclusions(self, choices: Mapping[str, list[Any]], steps_of: StepsOf | None) -> None:
        for index, rule in enumerate(self.header.exclude):
            for key, excluded in rule.items():
                origin = ("exclude", index, key)
                if key.lower() not in choices:
                    raise self.document.error(origin, unknown("swept key", key, choices))
                if not steps_of and sweeps_all_steps(key.lower(), self._sweep.get(key.lower())):
                    continue
                for value in as_list(excluded):
                    if not any(same_value(value, choice) for choice in choices[key.lower()]):
                        names = [str(choice) for choice in choices[key.lower()]]
                        raise self.document.error(origin, unknown("value", str(value), names))


def load_scenario(name_or_path: str | Path) -> Scenario:
    """A file, or a shipped scenario by name. Every mistake that shows without a device is raised here."""
    return scenario_from(load_document(shipped.find("scenarios", name_or_path)))


def command_scenario(line: str) -> Scenario:
    """Times each launch of a `sh -c` line."""
    data = {"name": "command", "workload": {"runtime": "command", "run": line}}
    return scenario_from(Document(data, "the command line", Path.cwd()))


def scenario_from(document: Document) -> Scenario:
    check_format(document, FORMAT)
    for keys, text in texts(document.data):
        if has_mask(text):
            cause = f"a secret was masked here. Write it in again or, in `env`, {{{FROM_HOST}: NAME}}"
            raise document.error(keys, cause)
    _check_levels(document)
    scenario = Scenario(document, validate(Header, document.data, document))
    scenario.cases()
    return scenario


def _check_levels(document: Document) -> None:
    """A section's key at the top level is spelt well, so the nearest name there would mislead."""
    for key in document.data if isinstance(document.data, dict) else ():
        homes = [each.partition(".")[0] for each in sweepable_keys() if each.endswith(f".{key.lower()}")]
        if homes and key.lower() not in Header.model_fields:
            raise document.error((key,), f"this key belongs under `{homes[0]}`")


def case_id(name: str, params: Mapping[str, Any]) -> str:
    """Stable across runs, and safe as a folder name on any host."""
    digest = hashlib.sha256(json.dumps([name, params], sort_keys=True).encode()).hexdigest()[:8]
    label = re.sub(r"[^a-z0-9]+", "-", " ".join(map(str, params.values())).lower())[:40].strip("-")
    return f"{label or 'case'}-{digest}"
