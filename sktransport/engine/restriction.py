"""``restrict=True``: leave out those whom the study does not support, and refit without them.

The rule reads the covariates and the arms, never the outcomes, and uses the default library
whatever the estimator, so that all estimators describe the same people.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sktransport._messages import InputError, arg
from sktransport._threads import one_thread
from sktransport._typing import Bools, Ints
from sktransport.diagnostics.characteristics import Characteristics, of_profile
from sktransport.diagnostics.left_out import LeftOut
from sktransport.diagnostics.overlap import find_concerns, refuse_recoded
from sktransport.diagnostics.support import Support
from sktransport.engine.fit import FittedStudy, fit, fit_splits
from sktransport.engine.settings import Settings
from sktransport.engine.terms import read_terms
from sktransport.inference.rules import OneStep
from sktransport.nuisance.density_ratio import fit_classifiers
from sktransport.nuisance.folds import split_study
from sktransport.nuisance.study_models import Learners, suit_to_study
from sktransport.samples.follow_up import Timeline
from sktransport.samples.population import Population
from sktransport.samples.profile import Profile, name_largest, standardized_difference
from sktransport.samples.sample import Sample, Study
from sktransport.samples.table import Table
from sktransport.samples.units import effective_size

_MOST_ROUNDS, _FOLDS = 8, 5
_CHANCE = 0.01
_NEGLIGIBLE = 0.1  # a share of the population with too large a weight
_SHARE_FOR_ONE_ROW = 0.02  # of the population, which is never too large a weight
_FEWEST_ROWS = 10
_SHIFT = 0.5  # in standard deviations: a covariate that sets those who are left out apart


class Finding(NamedTuple):
    """A reason to leave people out, and the rows of each sample that it holds for."""

    reason: str
    rows: list[Bools]
    columns: Sequence[int]
    """The covariates that it rests on."""
    limit: str = ""
    """The end of the reason, which a later round replaces."""


@one_thread()
def restrict_to_support(
    fitted: FittedStudy, population: Population, new_levels: Sequence[tuple[int, Any, Bools]] = ()
) -> tuple[FittedStudy, Population]:
    """Give the analysis without the unsupported rows; ``new_levels`` are the target's own."""
    study, settings = fitted.study, fitted.settings
    if population.kind == "ATO":
        raise InputError(
            f"The overlap population needs no restriction. Leave out {arg('restrict=True')}."
        )
    samples, names = population.samples(study), study.covariates.encoding.names
    kept = [np.ones(len(sample), dtype=bool) for sample in samples]
    reasons: dict[str, tuple[str, float]] = {}

    def leave_out(findings: list[Finding], rows: list[Ints]) -> None:
        for reason, marks, _, limit in findings:
            before = _share(study, population, kept)
            for own, among, marked in zip(kept, rows, marks, strict=True):
                own[among[marked]] = False
            if lost := before - _share(study, population, kept):
                reasons[reason] = reason + limit, lost + reasons.get(reason, ("", 0))[1]

    none, trimmed = np.zeros(len(study), dtype=bool), False
    findings = [Finding(f"with {names[j]} = {v}", [none, own], [j]) for j, v, own in new_levels]
    rows, part = [np.arange(len(sample)) for sample in samples], (study, population)
    for _ in range(_MOST_ROUNDS):
        leave_out([*findings, *_unknown(findings, part[1].samples(part[0]))], rows)
        rows = [np.flatnonzero(own) for own in kept]
        part = _covariates_alone(study, population, rows)
        _check_enough(*part, dict(reasons.values()))
        if not (findings := _beyond_ranges(*part, settings)):
            findings, trimmed = _too_heavy(*part, settings, trimmed), True
        if not findings:
            break
    if not reasons:
        return fitted, population

    left_out = _describe(study, population, kept, dict(reasons.values()), new_levels)
    if not kept[0].all():
        study = _numbered(study).take(rows[0])
        if study.causes:
            study = replace(study, timeline=Timeline.of(study.outcome, study.cause))
        fitted = fit(study, settings)
    population = population.take(rows[0], rows[-1]).without_empty_subgroups()
    return replace(fitted, left_out=left_out), population


def _covariates_alone(
    study: Study, population: Population, rows: list[Ints]
) -> tuple[Study, Population]:
    """Take these rows, with no outcomes."""
    plain = replace(Study(**study.parts()), outcome=np.zeros(len(study)), binary=False, causes=())
    return plain.take(rows[0]), replace(population, subgroups=None).take(rows[0], rows[-1])


def _unknown(findings: list[Finding], samples: list[Sample]) -> Iterator[Finding]:
    """Find those whom a gap hides from a reason that holds for others in their sample.

    Imputed from the rest, they would be taken for people whom the study supports.
    """
    for _, marks, columns, _ in findings:
        for j in columns:
            pairs = zip(samples, marks, strict=True)
            gaps = [np.isnan(own.covariates.values[:, j]) & marked.any() for own, marked in pairs]
            yield Finding(f"with {samples[0].covariates.encoding.names[j]} missing", gaps, [j])


def _check_enough(study: Study, population: Population, reasons: dict[str, float]) -> None:
    size = sum(np.count_nonzero(weights) for _, weights in population.parts(study))
    if reasons and min(size, *study.seen.sum(axis=0)) < _FEWEST_ROWS:
        raise InputError(
            "There is essentially no overlap: almost no one is left without those "
            f"{' or '.join(reasons)}. Check that the units and the coding agree."
        )


def _too_heavy(
    study: Study, population: Population, settings: Settings, again: bool
) -> list[Finding]:
    """Find those with too large a weight. A cut makes a new tail, so a second needs a warning."""
    if settings.randomised and population.target is None:
        return []
    filled = study.covariates.filled
    if (target := population.target) is not None:
        target = replace(target, covariates=filled(target.covariates))
    study = replace(study, covariates=filled(study.covariates))
    population = replace(population, target=target)
    support, samples = Support.of(study, population, settings.randomised), population.samples(study)
    known = "observed" if settings.randomised else None
    learners = Learners(None, "auto", None if known else "auto", treatment_probability=known)
    own = replace(settings, rule=OneStep(), learners=suit_to_study(learners, study))
    own, rng = replace(own, max_weight="auto"), np.random.default_rng([settings.seed, 7])
    (split,) = fit_splits([(study, split_study(study, _FOLDS, rng), settings.seed)], own)
    (classifier,) = fit_classifiers([split], population, "auto", settings.workers)
    (term,) = read_terms(split, population, classifier, own).terms
    limits = own.bounds(term, study).used.clip(min=_SHARE_FOR_ONE_ROW * len(study))
    beyond, sizes = support.beyond_weights(term), effective_size(term.weights)
    if again and not find_concerns(support, support.beyond_columns(), beyond, sizes):
        return []
    unseen = support.beyond_chance(beyond, _CHANCE).ravel() > 0
    largest = (term.study.weights * support.reference).max(axis=0)
    limits = np.where(unseen, np.minimum(limits, largest), limits)
    marks: list[Any] = [
        (part.weights > limits).any(axis=1) for part in (term.study, term.population)
    ]
    if term.population.mean(marks[1]) <= _NEGLIGIBLE:
        return []
    if not term.population.mean(~marks[1]):
        return [Finding("unlike anyone in the study", [np.ones(len(s), bool) for s in samples], [])]
    marks = [marks[0], marks[1][-len(samples[-1]) :]][: len(samples)]
    stay, go = _profiles(study, population, [~own for own in marks])
    shifts = standardized_difference(go.means, stay.means, stay.variances)
    whom = "the study" if settings.randomised or len(study.arms) == 1 else "one of the arms"
    chiefly = name_largest(shifts, go.covariates)
    sources = np.array(study.covariates.encoding.sources(every_level=True))
    columns = np.unique(sources[np.abs(shifts) > _SHIFT]).tolist()
    return [Finding(f"unlike nearly everyone in {whom}, chiefly in ", marks, columns, chiefly)]


def _beyond_ranges(study: Study, population: Population, settings: Settings) -> list[Finding]:
    """Find those beyond a covariate's range, where they are more than chance would give."""
    support, encoding = (
        Support.of(study, population, settings.randomised),
        study.covariates.encoding,
    )
    refuse_recoded(support, beyond := support.beyond_columns())
    counted, (lows, highs), findings = (
        support.beyond_chance(beyond, _CHANCE) > 0,
        support.ranges,
        [],
    )
    levels = [level for column in encoding.columns for level in column.features(True)]
    for k in np.flatnonzero(counted.any(axis=0)):
        j, label = encoding.sources(every_level=True)[k], support.labels[k]
        low, high = lows[counted[:, k], k].max(), highs[counted[:, k], k].min()
        columns = [sample.covariates.values[:, j] for sample in population.samples(study)]
        if levels[k] is None:
            below, above = [x < low for x in columns], [x > high for x in columns]
            findings.append(Finding(f"with {label} below ", below, [j], _roughly(low, high - low)))
            findings.append(Finding(f"with {label} above ", above, [j], _roughly(high, high - low)))
        elif high == 0:  # if a level is all that an arm has, the others are left out in turn
            rows = [x == levels[k] for x in columns]
            findings.append(Finding(f"with {label.replace('=', ' = ', 1)}", rows, [j]))
    return findings


def _roughly(limit: float, span: float) -> str:
    """Round a limit, which is one person's value, to three digits or two of the range."""
    sizes = [size for size in (abs(limit) / 100, abs(span) / 10) if size]
    rounded = round(limit, -int(np.floor(np.log10(min(sizes, default=1)))))
    return "about " * bool(rounded != limit) + f"{rounded + 0:,.10g}"


def _parts(study: Study, population: Population, marks: list[Bools]) -> list[tuple[Table, Any]]:
    """Give the population's covariates, with the weights of the marked rows."""
    parts = population.parts(study)
    return [
        (s.covariates, w * own) for (s, w), own in zip(parts, marks[-len(parts) :], strict=True)
    ]


def _profiles(study: Study, population: Population, kept: list[Bools]) -> list[Profile]:
    """Describe those of the population who are kept, and the rest."""
    return [Profile.of(_parts(study, population, own)) for own in (kept, [~own for own in kept])]


def _share(study: Study, population: Population, marks: list[Bools]) -> float:
    whole = sum(weights.sum() for _, weights in population.parts(study))
    return float(sum(weights.sum() for _, weights in _parts(study, population, marks)) / whole)


def _describe(
    study: Study,
    population: Population,
    kept: list[Bools],
    reasons: dict[str, float],
    new_levels: Sequence[tuple[int, Any, Bools]],
) -> LeftOut:
    if new_levels and (target := population.target) is not None:
        values = target.covariates.values.copy()
        for j, _, rows in new_levels:
            values[rows, j] = -1  # none of the study's levels
        target = replace(target, covariates=Table(values, target.covariates.encoding))
        population = replace(population, target=target)
    gone = [~own for own in kept]
    stay, go = _profiles(study, population, kept)
    groups = {"Kept": stay, "Left out": go}
    masks = [np.zeros(sample.n_given, dtype=bool) for sample in population.samples(study)]
    for mask, sample, own in zip(masks, population.samples(study), gone, strict=True):
        mask[slice(None) if sample.kept is None else sample.kept] = own
        mask.flags.writeable = False
    return LeftOut(
        _share(study, population, gone),
        tuple(f"{share:.1%} {why}" for why, share in reasons.items()),
        Characteristics._of_groups(
            {name: of_profile(own, study.covariates, own.size) for name, own in groups.items()}
        ),
        masks[0],
        masks[1] if masks[1:] else None,
    )


def _numbered(study: Study) -> Study:
    """Let the rows remember their places in the input, as after rows of weight zero."""
    return replace(study, kept=np.arange(len(study)) if study.kept is None else study.kept)
