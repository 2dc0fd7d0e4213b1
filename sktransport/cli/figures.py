"""Read another trial's published figures from a TOML file."""

import math
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from click import ClickException

from sktransport import Estimate, TargetSummary
from sktransport._messages import InputError, check_one_of
from sktransport.cli.files import tidy
from sktransport.estimates.estimate import SCALES

_BASELINE = ("means", "sds", "proportions", "medians")
_RESULTS = ("treatment", "control", "effect")
_QUANTITIES = ("mean", "risk", "survival", "rmst")
_FORMS = (
    "events and n; or mean, sd and n; or one of mean, risk, survival and rmst, with std_error or "
    "with low and high"
)


@dataclass(frozen=True)
class Figures:
    """A baseline table, and the trial's effect, or its two arms, or one arm."""

    path: Path
    table: TargetSummary
    estimates: list[Estimate]
    quantity: str
    """What each arm's figure is; "effect" if there are none."""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and check the file."""
        try:
            given = tomllib.loads(path.read_text("utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeError) as error:
            raise ClickException(
                f"{path}: it is not TOML in UTF-8: {error}. Each line is a [section] or name = "
                "value, with a decimal point in numbers and straight quotes around text."
            ) from error
        try:
            _check_keys("The file", given, ["n", *_BASELINE, *_RESULTS])
            if "n" not in given:
                raise InputError("Begin with the table's number of people, as n = 300.")
            parts = {part: _section(given, part) for part in _BASELINE}
            return cls(path, TargetSummary(given["n"], **parts), *_results(given))
        except InputError as error:
            raise ClickException(f"{path}: {error}") from error

    @property
    def covariates(self) -> tuple[str, ...]:
        """Those in the baseline table."""
        return tuple(dict.fromkeys(k for part in _BASELINE for k in getattr(self.table, part)))

    @property
    def by_level(self) -> dict[str, dict[str, float]]:
        """The covariates whose shares are given for each level."""
        return {k: v for k, v in (self.table.proportions or {}).items() if isinstance(v, dict)}

    @property
    def anchored(self) -> bool:
        """Whether the trial has a comparator in common with the study."""
        return self.quantity == "effect" or len(self.estimates) == 2


def _section(given: dict[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(section := given.get(name, {}), dict):
        raise InputError(f"{name} must be a section, headed [{name}].")
    return {tidy(key): value for key, value in section.items()}


def _check_keys(where: str, given: dict[str, Any], known: Collection[str]) -> None:
    if unknown := [key for key in given if key not in known]:
        raise InputError(f"{where} has {unknown[0]!r}, which is none of {', '.join(known)}.")


def _results(given: dict[str, Any]) -> tuple[list[Estimate], str]:
    sections = [name for name in _RESULTS if name in given]
    if sections not in ([], ["treatment"], ["treatment", "control"], ["effect"]):
        raise InputError(
            "Give the trial's result as [effect], or as [treatment] and [control], or for an "
            f"unanchored comparison as [treatment] alone; it has {sections}."
        )
    read = [_estimate(name, _section(given, name)) for name in sections]
    if len(quantities := {quantity for _, quantity in read}) > 1:
        raise InputError(f"[treatment] and [control] give different things: {sorted(quantities)}.")
    return [estimate for estimate, _ in read], "".join(quantities)


def _estimate(section: str, given: dict[str, Any]) -> tuple[Estimate, str]:
    """Read one arm or the effect, and say which quantity it is."""
    label, effect = str(given.pop("name", "")), section == "effect"
    measure = given.pop("measure", None) if effect else "mean"
    if effect:
        check_one_of("[effect]'s measure", measure, list(SCALES)[1:])
    for key, value in given.items():
        if type(value) not in (int, float):
            raise InputError(f"[{section}] has {key} = {value!r}, which must be a number.")
    scale: Any = SCALES[measure]
    names = [name for name in (["estimate"] if effect else _QUANTITIES) if name in given]
    rest, quantity = given.keys() - names, "effect" if effect else "".join(names)
    if not effect and given.keys() == {"events", "n"}:
        return Estimate.from_counts(given["events"], given["n"], label=label), "events"
    if len(names) == 1:
        value = given[names[0]]
        if (share := quantity in ("risk", "survival")) and not 0 <= value <= 1:
            raise InputError(
                f"[{section}] has {quantity} = {value}; give a share, not a percentage."
            )
        if rest == {"low", "high"}:
            ends = given["low"], given["high"], scale
            own: Any = {"measure": measure, "label": label, "proportion": share}
            return Estimate.from_interval(value, *ends, **own), quantity
        if rest == {"sd", "n"} and quantity == "mean" and given["n"] > 1:
            error, df = given["sd"] / math.sqrt(given["n"]), given["n"] - 1
            return Estimate(value, error, df=df, measure=measure, label=label), quantity
        if rest == {"std_error"}:
            return Estimate(
                value, given["std_error"], scale, measure=measure, label=label
            ), quantity
    forms = "estimate, with low and high or with std_error" if effect else _FORMS
    raise InputError(f"[{section}] has {', '.join(given) or 'no figures'}, but needs {forms}.")
