"""Make the estimators' arguments from the columns that the user names."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from click import ClickException

from sktransport.cli import labels
from sktransport.cli.files import DataFile, Source, note
from sktransport.cli.formats import read_file
from sktransport.cli.variables import Kind, Variable

_FEW_TYPOS = 5
_FOOTER = "Correct or remove the row. For totals or notes at the end, pass {--}skip-footer N."


@dataclass(frozen=True)
class Roles:
    """Which column is what."""

    outcome: str | None
    treatment: str | None
    covariates: tuple[str, ...]
    categorical: tuple[str, ...] = ()
    control: str | None = None
    event: tuple[str, ...] = ()
    non_event: tuple[str, ...] = ()
    weights: str | None = None
    cluster: str | None = None
    by: str | None = None
    ignore_labels: bool = False
    target_weights: str | None = None
    target_cluster: str | None = None
    strata: str | None = None
    target_strata: str | None = None
    time: str | None = None
    status: str | None = None
    censored_flag: str | None = None

    def __post_init__(self) -> None:
        if (self.outcome is None) == (self.time is None):
            raise ClickException("Give --outcome or, for a time to an event, --time; not both.")
        if len(self._outcomes) != (2 if self.time else 1):
            raise ClickException(
                "--time goes with one of --status and --censored, and they with it."
            )
        if self.censored_flag and (self.event or self.non_event):
            raise ClickException("--event and --non-event name values of --status, not --censored.")
        analysed = Counter(filter(None, [*self._outcomes, self.treatment, *self.covariates]))
        if repeated := [name for name, count in analysed.items() if count > 1]:
            raise ClickException(f"{repeated[0]!r} is named twice. Give each column one role.")
        if unused := set(self.categorical) - {*analysed, *self._units}:
            raise ClickException(f"--categorical names {min(unused)!r}. Add it to --covariates.")
        if self.by is not None and self.by not in self.covariates:
            raise ClickException(f"--by names {self.by!r}. Add it to --covariates too.")
        if self.control is not None and self.treatment is None:
            raise ClickException("--control names an arm, so it needs --treatment.")
        if len(self.non_event) > (self.status is not None) and not self.event:
            raise ClickException("--non-event needs --event, unless it is the one censored status.")

    @property
    def _outcomes(self) -> list[str]:
        return list(filter(None, [self.outcome, self.time, self.status, self.censored_flag]))

    @property
    def _units(self) -> list[str | None]:
        return [self.cluster, self.strata, self.target_cluster, self.target_strata]

    @property
    def title(self) -> str:
        """A heading for the report."""
        what = self._outcomes[-1] + (f" = {' or '.join(self.event)}" if self.event else "")
        what = (
            what
            if self.time is None
            else f"{self.time}, the time to " + (what if self.event else "an event")
        )
        if self.treatment:
            return f"Effect of {self.treatment} on {what}"
        return f"Mean of {what}" if self.time is None else f"Distribution of {what}"

    def open(self, path: Path, target: bool = False, **layout: Any) -> tuple[DataFile, Any]:
        """Read the rows of the study or the target that carry weight, and their weights."""
        weight = self.target_weights if target else self.weights
        own = self._units[2:] if target else [*self._outcomes, self.treatment, *self._units[:2]]
        columns = [name for name in (*own, *self.covariates, weight) if name is not None]
        codes = [name for name in columns if name in (*self.categorical, *self._units)]
        file = read_file(Source(path, columns, codes, "--target-" if target else "--", **layout))
        file = replace(file, labels={}, categories=()) if self.ignore_labels else file
        if weight is None:
            return file, None
        weights = Variable.read(file, weight, "numbers")
        usable = weights.values >= 0 if weights.numeric else pd.Series(False, file.frame.index)
        weights.refuse(~usable, f"every row needs a weight of zero or more. {_FOOTER}")
        counted = (weights.values > 0) | (weights.values.max() == 0)
        return replace(file, frame=file.frame[counted]), weights.values[counted]

    def read_outcome(self, file: DataFile) -> pd.Series:
        """Read the follow-up time, or the outcome as numbers or as 0/1 with its gaps kept."""
        if self.time is not None:
            time = self._read(file, self.time, "numbers", needed="a follow-up time")
            usable = time.values >= 0 if time.numeric else pd.Series(False, file.frame.index)
            time.refuse(~usable, "a follow-up time is a number from 0 up, such as days from entry.")
            return time.values.rename(self.time)
        outcome = self._read(file, self._outcomes[0], "codes" if self.event else "numbers")
        if outcome.numeric and not self.event:
            _note_reading(outcome, "For a binary outcome, pass --event.")
            return outcome.values.rename(self.outcome)
        return self._as_binary(
            outcome,
            "Some rows must have no event, and a blank cell counts as missing. A quantity must be "
            "plain numbers.",
        )

    def read_status(self, file: DataFile) -> tuple[pd.Series | None, Any]:
        """Read how each row's follow-up ended, and the label that means censored."""
        if self.time is None:
            return None, None
        status = self._read(file, self._outcomes[1], "codes", needed="a status")
        if self.censored_flag is not None:
            whole = status.numeric and all(isinstance(c, int) and c >= 0 for c in status.levels)
            if not (whole and 0 in status.levels):
                raise file.source.error(
                    f"--censored needs 0 for the event and 1 or more for censored, but "
                    f"{status.name!r} has {status.describe()}. Pass it as --status, with --event."
                )
            return status.values == 0, None
        if self.event:
            advice = "--non-event censors a cause; to keep the causes apart, leave --event out."
            return self._as_binary(status, advice), None
        reversed_ = re.search("cnsr|cens", status.name, re.IGNORECASE)
        if not self.non_event and (reversed_ or not (0 in status.levels or status.levels == [1])):
            raise file.source.error(
                f"the status {status.name!r} has {status.describe()}. Name the event with --event, "
                "or the censored value with --non-event. If 1 means censored, pass the column as "
                "--censored."
            )
        if status.levels == [1] and not self.non_event:
            return status.values, None
        censored = labels.find_level(status, (*self.non_event, "0")[0], "--non-event")
        if status.labels or len(status.levels) > 2:
            note(f"{status.name!r} has {status.describe()}; all but {censored!r} are events.")
        return labels.as_categories(status)[0], censored

    def _as_binary(self, outcome: Variable, advice: str) -> pd.Series:
        events = {labels.find_level(outcome, text, "--event") for text in self.event}
        others = {labels.find_level(outcome, text, "--non-event") for text in self.non_event}
        (named,) = labels.as_categories(outcome)
        rest = set(named.cat.categories) - events
        if not (events and rest) or (rest != others and (others or len(rest) > 1)):
            raise outcome.file.source.error(
                f"the outcome {outcome.name!r} has {outcome.describe()}. Name each value "
                f"once, with --event, --non-event or, if it means missing, --na. {advice}"
            )
        return named.isin(events).astype(float).where(named.notna()).rename(outcome.name)

    def read_treatment(self, file: DataFile) -> tuple[pd.Series | None, Any]:
        """Read the arms under their labels, and the one that --control names."""
        if self.treatment is None:
            return None, None
        arms = self._read(file, self.treatment, "codes", needed="an arm")
        if (sizes := np.bincount(arms.distinct[0])).min() == 1 and len(sizes) > 2:
            alone = pd.Series(arms.distinct[0] == sizes.argmin(), file.frame.index)
            arms.refuse(alone, f"no other row is in this arm. {_FOOTER}")
        control = labels.find_level(arms, self.control, "--control") if self.control else None
        # Labels hide codes 0, 1, ... from the estimator, so an order has to stand for them.
        ordered = control is not None or arms.levels == list(range(len(arms.levels)))
        return labels.as_categories(arms, ordered=ordered)[0].rename(self.treatment), control

    def read_covariates(self, *files: DataFile) -> list[pd.DataFrame]:
        """Read the covariates of the study and of any target, coded alike."""
        frames: list[dict[str, pd.Series]] = [{} for _ in files]
        for name in self.covariates:
            declared = name in files[0].source.codes
            study = self._read(files[0], name, "codes" if declared else "either")
            if study.fully_labelled and (len(study.levels) > 2 or name == self.by):
                study = replace(study, coded=True)
            if not declared:
                _note_reading(study, "For categories, name it in --categorical.")
            kind: Kind = "codes" if study.coded or not study.numeric else "numbers"
            others = (self._read(file, name, kind) for file in files[1:])
            parts = [study, *(labels.code_alike(study, other) for other in others)]
            plain = (part.values if part.numeric else part.values.astype(object) for part in parts)
            # Ordered by code, so that labels change nothing but what is printed.
            columns = labels.as_categories(*parts, ordered=True) if study.coded else plain
            for frame, column in zip(frames, columns, strict=True):
                frame[name] = column
        return [pd.DataFrame(frame, copy=False) for frame in frames]

    def read_designs(self, *files: DataFile, nested: bool = False) -> list[dict[str, Any]]:
        """Read each sample's clusters and strata."""
        clusters = self._read_units(files, self._units[::2], "a cluster", nested)
        strata = self._read_units(files, self._units[1::2], "a stratum", nested)
        return [{"clusters": c, "strata": s} for c, s in zip(clusters, strata, strict=True)]

    def _read_units(
        self, files: tuple[DataFile, ...], names: list[str | None], needed: str, nested: bool
    ) -> list[pd.Series | None]:
        """In a nested trial, a label means the same in both samples."""
        parts = [
            self._read(file, name, "codes", needed=needed) if name else None
            for file, name in zip(files, names, strict=False)
        ]
        if nested and parts[0] and parts[1]:
            return [*labels.as_categories(parts[0], labels.code_alike(parts[0], parts[1]))]
        return [part.values if part else None for part in parts]

    def _read(self, file: DataFile, name: str, kind: Kind, needed: str = "") -> Variable:
        variable = Variable.read(file, name, kind)
        if needed:
            variable.refuse(variable.values.isna(), f"every row needs {needed}. {_FOOTER}")
        if name not in self.categorical:
            labels.check_spellings(variable)
        return variable


def _note_reading(variable: Variable, advice: str) -> None:
    """Say how numbers that could be codes were taken, and point out likely typing errors."""
    if variable.coded and any(str(level)[0].isdigit() for level in variable.levels):
        note(f"{variable.name!r} is read as categories: {variable.describe()}.")
    elif variable.labels and variable.levels != [0, 1] and {*variable.levels} & {*variable.labels}:
        note(f"{variable.name!r} is used as a number: {variable.describe()}. {advice}")
    if not variable.numeric:
        counts = variable.values.value_counts()
        if 0 < len(lone := list(counts.index[counts == 1])) <= _FEW_TYPOS:
            note(f"{variable.name!r} has categories with a single row, {lone}. Are they misspelt?")
