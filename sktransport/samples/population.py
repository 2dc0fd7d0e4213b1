"""The population that an estimate averages over, and its subgroups."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from sktransport._messages import InputError, arg
from sktransport._typing import Floats, Ints
from sktransport.samples.sample import Sample, Study

Kind = Literal["target", "nested", "ATE", "ATT", "ATC"]


@dataclass(frozen=True, eq=False)
class Subgroups:
    """Each row's position in ``levels``; -1 for study rows of a level that the target lacks."""

    name: str
    levels: tuple[Any, ...]
    study: Ints
    target: Ints | None = None


@dataclass(frozen=True, eq=False)
class Population:
    """Whom to average over. Its rows are the study's, the target's, or the one after the other."""

    kind: Kind
    target: Sample | None = None
    subgroups: Subgroups | None = None

    @classmethod
    def within(cls, study: Study, estimand: Any) -> Self:
        """Choose the study itself, its treated rows or its control rows."""
        if estimand not in ("ATE", "ATT", "ATC"):
            raise InputError(f"estimand must be 'ATE', 'ATT' or 'ATC'; got {estimand!r}.")
        if estimand != "ATE" and len(study.arms) == 1:
            raise InputError(f"The {estimand} needs a treatment, and fit was given none.")
        if estimand == "ATT" and len(study.arms) > 2:
            raise InputError(
                f"With {len(study.arms)} arms, 'the treated' is ambiguous. Give as "
                f"{arg('control=')} the arm whose rows you want to average over, and use "
                f"{arg('estimand=' + repr('ATC'))}."
            )
        return cls(estimand)

    @classmethod
    def nested(cls, study: Study, target: Sample) -> Self:
        """Join a trial and its non-participants, whose cluster labels mean the same clusters."""
        if (study.clusters is None) != (target.clusters is None):
            raise InputError(
                f"With {arg('nested=True')} the study and the target are one sample: "
                f"give {arg('clusters')} for both, or for neither."
            )
        if target.clusters is None:
            return cls("nested", target)
        labels = tuple(dict.fromkeys(study.cluster_labels + target.cluster_labels))
        code = {label: code for code, label in enumerate(labels)}
        clusters = np.array([code[label] for label in target.cluster_labels])[target.clusters]
        return cls("nested", replace(target, clusters=clusters, cluster_labels=labels))

    def __sizeof__(self) -> int:
        return 0 if self.target is None else self.target.__sizeof__()

    @property
    def includes_study(self) -> bool:
        """Whether the population's rows begin with the study's."""
        return self.kind != "target"

    @property
    def reference_arm(self) -> int | None:
        """The arm whose rows make up the population, for the ATT and the ATC."""
        return {"ATT": 1, "ATC": 0}.get(self.kind)

    def parts(self, study: Study) -> list[tuple[Sample, Floats]]:
        """List the samples in the population, each with its rows' weights in the average."""
        parts: list[tuple[Sample, Floats]] = []
        if self.includes_study:
            arm = self.reference_arm
            parts.append(
                (study, study.survey if arm is None else study.survey * (study.arm == arm))
            )
        if self.target is not None:
            parts.append((self.target, self.target.survey))
        return parts

    def take(self, study_rows: Ints, target_rows: Ints) -> Self:
        """Select rows of both samples."""
        subgroups = self.subgroups
        if subgroups is not None:
            target = None if subgroups.target is None else subgroups.target[target_rows]
            subgroups = replace(subgroups, study=subgroups.study[study_rows], target=target)
        sample = None if self.target is None else self.target.take(target_rows)
        return replace(self, target=sample, subgroups=subgroups)

    def subgroup_rows(self) -> list[tuple[Ints, Ints]]:
        """Give each subgroup's rows of the study and of the target."""
        if (groups := self.subgroups) is None:
            return []
        target = np.empty(0) if groups.target is None else groups.target
        return [
            (np.flatnonzero(groups.study == code), np.flatnonzero(target == code))
            for code in range(len(groups.levels))
        ]

    def check(self, study: Study) -> None:
        """Refuse a subgroup that lacks the rows for an estimate and its variance."""
        study.check_arms()
        levels = () if self.subgroups is None else self.subgroups.levels
        for level, (study_rows, target_rows) in zip(levels, self.subgroup_rows(), strict=True):
            study.take(study_rows).check_arms(f" in subgroup {level!r}")
            if (
                self.kind == "target"
                and self.target
                and self.target.take(target_rows).count_units() < 2
            ):
                raise InputError(
                    f"Subgroup {level!r} has fewer than 2 rows (or clusters) with a positive "
                    f"weight in {arg('X_target')}. Merge it with another level."
                )
