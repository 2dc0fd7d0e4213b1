"""Make the estimators' arguments from the columns that the user names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from click import ClickException

from sktransport.cli.files import DataFile
from sktransport.cli.labels import Note, code_alike, describe, find_level, level_names
from sktransport.cli.variables import Variable

_FEW_CATEGORIES = 5


@dataclass(frozen=True)
class Roles:
    """Which column is what."""

    outcome: str
    treatment: str | None
    covariates: tuple[str, ...]
    categorical: tuple[str, ...]
    control: str | None
    event: tuple[str, ...]
    non_event: tuple[str, ...]
    weights: str | None
    cluster: str | None
    by: str | None
    ignore_labels: bool
    note: Note
    target_weights: str | None = None
    target_cluster: str | None = None

    def __post_init__(self) -> None:
        analysed = Counter(filter(None, [self.outcome, self.treatment, *self.covariates]))
        name, count = analysed.most_common(1)[0]
        if count > 1:
            raise ClickException(
                f"{name!r} is named {count} times in --outcome, --treatment and --covariates. "
                "Give each column one role."
            )
        if unused := set(self.categorical) - {*self.study_columns, *self.target_columns}:
            raise ClickException(
                f"--categorical names {min(unused)!r}. Add it to --covariates too."
            )
        if self.by is not None and self.by not in self.covariates:
            raise ClickException(f"--by names {self.by!r}. Add it to --covariates too.")
        if self.control is not None and self.treatment is None:
            raise ClickException("--control names an arm, so it needs --treatment.")
        if self.non_event and not self.event:
            raise ClickException("--non-event needs --event.")

    @property
    def study_columns(self) -> list[str]:
        """The columns that the study's file must have."""
        names = self.outcome, self.treatment, *self.covariates, self.weights, self.cluster
        return [name for name in names if name is not None]

    @property
    def target_columns(self) -> list[str]:
        """The columns that the target's file must have."""
        names = *self.covariates, self.target_weights, self.target_cluster
        return [name for name in names if name is not None]

    @property
    def title(self) -> str:
        """A heading for the report."""
        outcome = self.outcome + (f" = {' or '.join(self.event)}" if self.event else "")
        return (
            f"Effect of {self.treatment} on {outcome}" if self.treatment else f"Mean of {outcome}"
        )

    def read_outcome(self, file: DataFile) -> pd.Series:
        """Read the outcome as numbers, or as 0/1 with its gaps kept."""
        outcome = self._read(file, self.outcome, codes=bool(self.event))
        if not self.event:
            if not outcome.numeric:
                raise file.source.error(
                    f"the outcome {self.outcome!r} holds text: {describe(outcome)}. Name the "
                    "category that counts with --event, or make the values plain numbers."
                )
            self._note_codes(outcome, "For a binary outcome, pass --event.")
            return outcome.values
        events = {find_level(outcome, text, "--event") for text in self.event}
        others = {find_level(outcome, text, "--non-event") for text in self.non_event}
        rest = set(outcome.levels) - events
        if events & others:
            raise ClickException("--event and --non-event name the same value.")
        if not rest:
            raise file.source.error(
                f"every recorded value of {self.outcome!r} is an event. Blank cells count as "
                "missing outcomes: if they mean that there was no event, fill them in."
            )
        if rest != others and (others or len(rest) > 1):
            raise file.source.error(
                f"{self.outcome!r} has {describe(outcome)}, so it is not clear which mean no "
                "event. Name every value with --event, --non-event or, if it means missing, --na."
            )
        return outcome.values.isin(events).astype(float).where(outcome.values.notna())

    def read_treatment(self, file: DataFile) -> tuple[pd.Series | None, Any]:
        """Read the arms under their labels, and find the control arm."""
        if self.treatment is None:
            return None, None
        treatment = _complete(self._read(file, self.treatment), "an arm")
        names = level_names(treatment)
        if self.control is not None:
            control = names[find_level(treatment, self.control, "--control")]
        elif list(names) == list(range(len(names))) or len(names) == 1:
            control = next(iter(names.values()))
        else:
            raise file.source.error(
                f"the treatment {self.treatment!r} has {describe(treatment)}, and their order "
                "would decide the sign of the effect. Name the reference arm with --control."
            )
        return _categories(treatment, names), control

    def read_covariates(self, *files: DataFile) -> list[pd.DataFrame]:
        """Read the covariates of the study and of any target, coded alike."""
        columns = {}
        for name in self.covariates:
            study, *targets = (self._read(file, name) for file in files)
            if study.categorical:
                targets = [self._read(file, name, codes=True) for file in files[1:]]
            else:
                labelled = study if study.labels or not targets else targets[0]
                self._note_codes(labelled, "For categories, name it in --categorical.")
            self._note_lone_category(study)
            parts = [study, *(code_alike(study, target, self.note) for target in targets)]
            columns[name] = _on_one_scale(parts) if study.categorical else [v.values for v in parts]
        return [
            pd.DataFrame(dict(zip(columns, own, strict=True)))
            for own in zip(*columns.values(), strict=True)
        ]

    def read_weights(self, file: DataFile, name: str | None) -> pd.Series | None:
        """Read survey weights."""
        if name is None:
            return None
        weights = _complete(Variable.read(file, name), "a weight")
        wrong = weights.values < 0 if weights.numeric else weights.values.notna()
        if wrong.any():
            raise weights.error_at(wrong, "a weight must be a number, zero or more.")
        return weights.values

    def read_clusters(
        self, study: DataFile, target: DataFile | None = None, nested: bool = False
    ) -> list[pd.Series | None]:
        """Read both samples' clusters; in a nested trial a label means the same in both."""
        first, second = (
            _complete(self._read(file, name, codes=True), "a cluster") if file and name else None
            for file, name in ((study, self.cluster), (target, self.target_cluster))
        )
        if nested and first and second:
            return [*_on_one_scale([first, code_alike(first, second, self.note)])]
        return [part.values if part else None for part in (first, second)]

    def _read(self, file: DataFile, name: str, codes: bool = False) -> Variable:
        variable = Variable.read(file, name, categorical=codes or name in self.categorical)
        if name not in self.categorical:
            variable.check_spellings()
        return replace(variable, labels={}) if self.ignore_labels else variable

    def _note_lone_category(self, variable: Variable) -> None:
        """Point out what is often a typing error, unless the column is mostly such values."""
        if not variable.numeric:
            counts = variable.values.value_counts()
            if 0 < len(lone := list(counts.index[counts == 1])) <= _FEW_CATEGORIES:
                self.note(
                    f"{variable.name!r} has categories with a single row, {lone}. If they are "
                    "misspelt, correct the file."
                )

    def _note_codes(self, variable: Variable, advice: str) -> None:
        """Say so where value labels hint that the codes are not quantities."""
        if variable.labels and variable.numeric:
            levels = variable.levels
            harmless = len(levels) <= 2 if variable.name != self.outcome else levels == [0, 1]
            if set(levels) & set(variable.labels) and (not harmless or variable.name == self.by):
                self.note(f"{variable.name!r} is used as a number: {describe(variable)}. {advice}")


def _complete(variable: Variable, what: str) -> Variable:
    if (gaps := variable.values.isna()).any():
        raise variable.error_at(
            gaps,
            f"the value is missing ({gaps.sum():,} in all), and every row needs {what}. Fill them "
            "in, or remove those rows.",
        )
    return variable


def _on_one_scale(parts: Sequence[Variable]) -> list[pd.Series]:
    """Give columns of codes the same categories, named by the first one's labels."""
    if len({part.numeric for part in parts}) > 1:
        parts = [
            replace(part, values=part.values.map({level: str(level) for level in part.levels}))
            for part in parts
        ]
    names = level_names(parts[0], sorted({level for part in parts for level in part.levels}))
    return [_categories(part, names) for part in parts]


def _categories(variable: Variable, names: dict[Any, Any]) -> pd.Series:
    # Ordered by code, so that labels change nothing but what is printed.
    kind = pd.CategoricalDtype(list(names.values()), ordered=True)
    codes = pd.Index(list(names)).get_indexer(variable.values)
    return pd.Series(pd.Categorical.from_codes(codes, dtype=kind), variable.values.index)
