"""The population that an estimate averages over, and its subgroups."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from sktransport._messages import InputError, arg, check_one_of
from sktransport._typing import Bools, Floats, Ints
from sktransport.samples.columns import Labels
from sktransport.samples.derived import Derived
from sktransport.samples.sample import Sample, Study
from sktransport.samples.summary import TargetSummary
from sktransport.samples.table import Table
from sktransport.samples.units import Strata

_TINY = 1e-12

Kind = Literal["target", "nested", "summary", "ATE", "ATT", "ATC", "ATO"]


@dataclass(frozen=True, eq=False)
class Subgroups:
    """Each row's position in ``levels``; -1 for study rows of a level that the target lacks."""

    name: str
    levels: tuple[Any, ...]
    codes: tuple[Ints, ...]
    """Of the study's rows and then, if there is one, of the target's."""
    rules: tuple[Callable[[Table], Labels] | None, ...]
    """For each sample, what labels it once its gaps are filled; None if that changes nothing."""


class Leverage(NamedTuple):
    """Each unit's share of the population, and what its total contribution is multiplied by."""

    shares: Floats
    factors: Floats


class Match(NamedTuple):
    """Weights that give the study a published table's figures."""

    ratios: list[Floats]
    features: list[Floats]
    """The figures that bind, less their published values. Both are of each of the samples."""
    n: float


@dataclass(frozen=True, eq=False)
class Population:
    """Whom to average over. Its rows are the study's, the target's, or the one after the other."""

    kind: Kind
    target: Sample | None = None
    subgroups: Subgroups | None = None
    shares_units: bool = False
    """Whether the target's units and groups are numbered with the study's, as one sample."""
    complete_sites: Bools | None = None
    """The levels of the study's small sites that belong to the population; None is all."""
    summary: TargetSummary | None = None
    """With this, any target is rows that were simulated from it."""
    derived: Derived = field(default_factory=Derived)
    match: Match | None = None
    tilt: Floats | None = None
    """What multiplies the survey weights of the study's rows, to make them the population."""

    @classmethod
    def within(cls, study: Study, estimand: Any) -> Self:
        """Choose the study itself, its treated rows, its control rows or their overlap."""
        check_one_of("estimand", estimand, ("ATE", "ATT", "ATC", "ATO"))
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
    def of(cls, study: Study, target: Sample, nested: bool = False) -> Self:
        """Choose a target or, if ``nested``, a trial together with its non-participants."""
        kind: Kind = "nested" if nested else "target"
        for part in ("clusters", "strata") if nested else ():
            if (getattr(study, part) is None) != (getattr(target, part) is None):
                raise InputError(
                    f"With {arg('nested=True')} the study and the target are one sample: "
                    f"give {arg(part)} for both, or for neither."
                )
        if study.units is None or not (nested or study.ties):
            return cls(kind, target, shares_units=nested)
        unused = len(study.cluster_labels) + len(study)
        units = unused + target.unit_codes
        if nested and study.clusters is not None:
            first = np.unique(study.clusters, return_index=True)[1]
            known = dict(zip(study.cluster_labels, study.unit_codes[first], strict=True))
            shared = np.array([known.get(label, -1) for label in target.cluster_labels])
            units = np.where(shared[target.clusters] >= 0, shared[target.clusters], units)
        groups = units
        for tie in reversed(study.ties):
            # A tied level's rows share the errors of its model, in whichever sample they are.
            own = tie.units[tie.category.codes(target.covariates)]
            units = np.where(own >= 0, own, units)
            groups = np.where(own >= 0, unused + len(target) + np.arange(len(target)), groups)
        strata = _joint_strata(study, target, units, nested)
        target = replace(target, units=units, strata=strata)
        target = target if study.groups is None else replace(target, groups=groups)
        return cls(kind, target, shares_units=True)

    def __sizeof__(self) -> int:
        return 0 if self.target is None else self.target.__sizeof__()

    @property
    def includes_study(self) -> bool:
        """Whether the population's rows begin with the study's."""
        return self.target is None or self.kind == "nested"

    @property
    def reference_arm(self) -> int | None:
        """The arm whose rows make up the population, for the ATT and the ATC."""
        return {"ATT": 1, "ATC": 0}.get(self.kind)

    def samples(self, study: Study) -> list[Sample]:
        """List the study and any target."""
        return [study] if self.target is None else [study, self.target]

    def parts(self, study: Study) -> list[tuple[Sample, Floats]]:
        """List the samples in the population, each with its rows' weights in the average."""
        parts = [(sample, sample.survey) for sample in self.samples(study)]
        if (arm := self.reference_arm) is not None:
            parts = [(study, study.survey * (study.arm == arm))]
        if self.tilt is not None:
            parts = [(study, study.survey * self.tilt)]
        if self.complete_sites is not None:
            parts = [(sample, w * self.admits(study, sample)) for sample, w in parts]
        return parts if self.includes_study else parts[1:]

    def given(self, study: Study, propensity: Floats, corrected: bool = False) -> Self:
        """Find the overlap population, whose density is the harmonic mean of the propensities.

        ``corrected`` adds the first-order effect of their error: for two arms, it gives (A - g)².
        """
        if self.kind != "ATO":
            return self
        tilt = overlap_of(propensity)
        if corrected:
            tilt = (tilt / propensity[np.arange(len(study)), study.arm].clip(_TINY)) ** 2
        return replace(self, tilt=tilt)

    def admits(self, study: Study, sample: Sample) -> Bools:
        """Mark the rows of a sample that are at complete sites."""
        if self.complete_sites is None or study.sites is None:
            return np.ones(1, dtype=bool)
        return self.complete_sites[study.sites.codes(sample.covariates)]

    def at_complete_sites(self, study: Study, by_arm: bool) -> Self:
        """Leave out the small sites that show no outcome or, if ``by_arm``, none of some arm."""
        if (sites := study.sites) is None or self.summary is not None:
            return self
        codes, shown = sites.codes(study.covariates), study.seen.T if by_arm else [study.observed]
        complete = np.all([np.bincount(codes[rows], minlength=sites.n_levels) for rows in shown], 0)
        # A gap is no site: its row is judged once it has been imputed.
        complete[-1] |= not (codes == sites.n_levels - 1).any()
        return replace(self, complete_sites=complete)

    def share_left_out(self, study: Study) -> float:
        """Give the share of the population that is at incomplete sites."""
        if self.complete_sites is None:
            return 0.0
        kept, whole = (
            sum(weights.sum() for _, weights in population.parts(study))
            for population in (self, replace(self, complete_sites=None))
        )
        return float(1 - kept / whole)

    def completed(self, study: Study, target: Sample | None) -> Self:
        """Take on a completed study and target, and give the imputed rows their subgroups."""
        population = replace(self, target=target)
        if (groups := self.subgroups) is None:
            return population
        parts = zip(groups.codes, groups.rules, population.samples(study), strict=True)
        codes = (rule(s.covariates).among(groups.levels) if rule else own for own, rule, s in parts)
        return replace(population, subgroups=replace(groups, codes=tuple(codes)))

    def take(self, study_rows: Ints, target_rows: Ints | slice) -> Self:
        """Select rows of both samples."""
        subgroups = self.subgroups
        if subgroups is not None:
            parts = zip(subgroups.codes, (study_rows, target_rows), strict=False)
            subgroups = replace(subgroups, codes=tuple(codes[rows] for codes, rows in parts))
        sample = None if self.target is None else self.target.take(target_rows)
        tilt = None if self.tilt is None else self.tilt[study_rows]
        return replace(self, target=sample, subgroups=subgroups, tilt=tilt)

    def without_empty_subgroups(self) -> Self:
        """Drop the levels that none of the population's rows has."""
        if (groups := self.subgroups) is None:
            return self
        shown = np.unique(np.concatenate(groups.codes[0 if self.includes_study else 1 :]))
        levels = tuple(groups.levels[code] for code in shown if code >= 0)
        codes = tuple(Labels(own, groups.levels).among(levels) for own in groups.codes)
        return replace(self, subgroups=replace(groups, levels=levels, codes=codes))

    def independent_size(self) -> float | None:
        """Count the effective units of a population that is sampled apart from the study."""
        if self.summary is not None:
            return self.summary.n
        return None if self.target is None or self.shares_units else self.target.effective_units()

    def units(self, study: Study) -> Ints | None:
        """Give the independent unit of each of the population's rows; None if it is its own."""
        units = [sample.units for sample, _ in self.parts(study) if sample.units is not None]
        return np.concatenate(units) if units and self.summary is None else None

    def strata(self, study: Study) -> Strata | None:
        """Give the strata of those units."""
        return self.samples(study)[-1].strata if self.summary is None else None


def overlap_of(propensity: Floats) -> Floats:
    """Give the overlap population's density over the study's, up to a factor: g (1 - g)."""
    return np.asarray(1 / (1 / propensity.clip(_TINY)).sum(axis=1))


def _joint_strata(study: Study, target: Sample, units: Ints, nested: bool) -> Strata | None:
    """Number both samples' strata together; their labels mean the same only in one cohort."""
    if study.strata is None and target.strata is None:
        return None
    known: dict[Any, int] = {}
    codes = []
    for sample in (study, target):
        strata = sample.strata or Strata(np.zeros(sample.unit_codes.max() + 1, np.intp), (None,))
        keys = ((nested or sample is study, label) for label in strata.labels)
        numbers = np.array([known.setdefault(key, len(known)) for key in keys])
        codes.append(numbers[strata.of_unit[sample.unit_codes]])
    return Strata.of(np.r_[study.unit_codes, units], np.concatenate(codes), tuple(known))
