"""Fit a cohort: each period's treatment and drop-out, then the regressions from the end back.

Each period is an ordinary study whose covariates are the past. A fold's pseudo-outcomes come from
that fold's own models, so no held-out outcome reaches them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from sktransport._messages import arg
from sktransport._parallel import Workers
from sktransport._typing import Bools, Floats
from sktransport.diagnostics.nuisance_fit import NuisanceFit, assess
from sktransport.engine.settings import Settings
from sktransport.inference.regimes import Weights, improve, weigh_stages
from sktransport.inference.rules import Targeted
from sktransport.inference.terms import SampleValues
from sktransport.nuisance.folds import Folds
from sktransport.nuisance.models import Model
from sktransport.nuisance.pseudo_outcomes import PseudoRegression
from sktransport.nuisance.study_models import SMALLEST_PROBABILITY, Learners, StudyFit, fit_study
from sktransport.samples.cohort import Cohort, NoFollowersError
from sktransport.samples.population import Population
from sktransport.samples.sample import Study
from sktransport.samples.table import Table

_LARGEST_WEIGHT = 1e30  # a product of many would overflow


@dataclass(frozen=True, eq=False, kw_only=True)
class CohortFit(StudyFit):
    """What the models said of the cohort's own rows; the models themselves are not kept."""

    follows: Bools
    cumulative: Floats
    """Both are (regimes, stages, rows); this is the held-out weight of a row that follows."""
    predictions: Floats
    """Held out (ends, regimes, stages, rows)."""
    pseudo_outcomes: Floats
    """Each fold's own at the start (ends, regimes, folds, rows), to regress on the baseline."""
    roles: dict[str, Model]


def fit_cohort(cohort: Cohort, folds: Folds, seed: int, settings: Settings) -> CohortFit:
    """Cross-fit everything on one split."""
    fitter = _Fitter(cohort, folds, seed, settings)
    cumulative = fitter.fit_weights()
    tasks = list(product(cohort.ends, [fitter.weigh_training(cumulative)]))
    predictions, pseudo, last = zip(
        *settings.workers.map(fitter.regress_back, tasks, "periods"), strict=True
    )
    return CohortFit(
        cohort,
        folds,
        seed,
        np.ones(1),
        {},
        assessed=(*last[-1][1], *fitter.scores),
        follows=fitter.follows,
        cumulative=np.take_along_axis(cumulative, folds.label[None, None, None], axis=1)[:, 0],
        predictions=np.array(predictions),
        pseudo_outcomes=np.array(pseudo),
        roles={"outcome": last[-1][0]} | fitter.roles,
    )


class _Fitter:
    def __init__(self, cohort: Cohort, folds: Folds, seed: int, settings: Settings) -> None:
        self.cohort, self.folds, self.seed = cohort, folds, seed
        self.settings = replace(settings, workers=Workers())
        self.assigned = np.array([cohort.assign(*regime) for regime in settings.regimes.items()])
        self.follows = np.array([cohort.following(own) for own in self.assigned])
        for name, follows in zip(cohort.regimes, self.follows, strict=True):
            cohort.check_followers(name, follows)
            if not (folds.training & follows[-1]).any(axis=1).all():
                raise NoFollowersError(
                    f"Too few people follow the regime {name!r} for the folds. Use {arg('cv=1')}."
                )
        self.pooled = settings.learners.sees_all_arms
        self.targets = isinstance(settings.rule, Targeted)
        regimes = list(range(len(self.assigned)))
        self.groups = [regimes] if self.pooled else [[regime] for regime in regimes]
        """The regimes that share a model: all of them, or each with its own followers."""
        self.scores, self.roles = list[NuisanceFit](), dict[str, Model]()

    def fit_weights(self) -> Floats:
        """Give each fold's cumulative weights (regimes, folds, stages, rows)."""
        cohort, learners = self.cohort, self.settings.learners
        weights = np.ones((len(self.assigned), len(self.folds), *cohort.at_risk.T.shape))
        for (stage, facts), group in product(enumerate(cohort.stages), self.groups):
            at_risk, treatment = (
                np.flatnonzero(cohort.at_risk[:, stage]),
                cohort.treatments[:, stage],
            )
            waiting = cohort.at_risk[:, stage] & (
                self.pooled or not stage or self.follows[group[0], stage - 1]
            )
            if not waiting.any():
                continue
            chances = np.ones((len(group), len(self.folds), len(at_risk)))
            if stage and (treatment == cohort.treatments[:, stage - 1])[waiting].all():
                unchanged = self.assigned[group, stage] == cohort.treatments[:, stage - 1]
                chances *= unchanged[:, None, at_risk]
            else:
                fit = self._fit(
                    stage,
                    waiting,
                    np.zeros(len(cohort)),
                    Learners(propensity=learners.propensity),
                    True,
                )
                chances *= self._note(fit, "propensity", stage, group)
            treated = waiting & (self.pooled or treatment == self.assigned[group[0], stage])
            stays, choice = cohort.stays[treated, stage], getattr(learners, facts.loss)
            if choice is None and not stays.all():
                chances *= np.average(stays, weights=cohort.survey[treated])
            elif not stays.all():
                outcome = np.where(cohort.stays[:, stage], 0.0, np.nan)
                fit = self._fit(
                    stage, treated, outcome, Learners(**{facts.loss: choice}), self.pooled
                )
                chances *= self._note(fit, facts.loss, stage, group)
            for regime, own in zip(group, chances, strict=True):
                weights[regime, :, stage:, at_risk] /= own.T.clip(SMALLEST_PROBABILITY)[:, :, None]
                np.minimum(weights[regime], _LARGEST_WEIGHT, out=weights[regime])
        return weights

    def weigh_training(self, cumulative: Floats) -> list[list[list[Weights]]]:
        """Give the weights of each regime, fold and stage on that fold's training rows."""
        cohort, weigh = self.cohort, self.settings.weigher(self.cohort)
        shares, ones = cohort.survey * self.folds.training, np.ones((len(cohort), 1))
        starts = [SampleValues(share / share.sum(), ones, ones) for share in shares]
        return [
            [
                list(weigh_stages(cohort, None, start, own, follows & rows, weigh))
                for start, own, rows in zip(starts, by_fold, self.folds.training, strict=True)
            ]
            for by_fold, follows in zip(cumulative, self.follows, strict=True)
        ]

    def regress_back(
        self, end: int, weights: list[list[list[Weights]]]
    ) -> tuple[Floats, Floats, Any]:
        """Give one end's held-out predictions, its first pseudo-outcomes, and its model."""
        cohort, learners, n_folds = self.cohort, self.settings.learners, len(self.folds)
        outcome, regimes = cohort.outcome_by(end), range(len(self.assigned))
        held_out = np.tile(outcome, (len(regimes), len(cohort.stages), 1))
        pseudo, scores = np.tile(outcome, (len(regimes), n_folds, 1)), list[NuisanceFit]()
        for stage in range(end, -1, -1):
            at_risk, predictions = (
                cohort.at_risk[:, stage],
                np.tile(outcome, (len(regimes), n_folds, 1)),
            )
            for group in self.groups:
                rows = cohort.stays[:, stage] & (self.pooled or self.follows[group[0], stage])
                if stage == end:
                    own = Learners(learners.outcome, pooled=learners.pooled, borrow=learners.borrow)
                    fit = self._fit(stage, rows, outcome, own, self.pooled)
                    model = fit.models["outcome"].model
                    scores += self._scores(fit, "outcome", stage, group)
                for regime in group:
                    table = self._under(regime, stage)
                    for fold in range(n_folds):
                        if stage == end:
                            found = self._pick(
                                fit, fit.in_fold(fold, table).predictions, regime, stage
                            )
                        else:
                            study = self._study(stage, rows, pseudo[regime, fold], self.pooled)
                            training = self._training(stage, rows).training[fold]
                            regression = PseudoRegression(
                                study, training, cohort, self.seed, learners.outcome
                            )
                            found = self._pick(
                                regression.fit, regression.predict(table), regime, stage
                            )
                        predictions[regime, fold, at_risk] = found
            held_out[:, stage] = predictions[:, self.folds.label, np.arange(len(cohort))]
            for regime, fold in np.ndindex(pseudo.shape[:2]):
                arrays = weights[regime][fold], pseudo[regime, fold], predictions[regime, fold]
                pseudo[regime, fold] = self._pseudo_outcome(regime, stage, *arrays)
        return held_out, pseudo, (model, scores)

    def _pseudo_outcome(
        self, regime: int, stage: int, weights: list[Weights], later: Floats, predicted: Floats
    ) -> Floats:
        """Target the predictions, or add the residuals under this stage's share of the weights."""
        cohort = self.cohort
        if self.targets:
            at_risk = cohort.at_risk[:, stage]
            return improve(self.settings.solver, weights[stage], at_risk, later, predicted)
        share = weights[stage].final.weights[:, 0]
        if stage:
            own, before = weights[stage], weights[stage - 1]
            so_far = before.final.weights[:, 0]
            # Those who left the regime earlier are in a pooled regression too.
            keeps = cohort.stays[:, stage] & (
                cohort.treatments[:, stage] == self.assigned[regime, stage]
            )
            alone = own.raw.study.weights[:, 0] / before.raw.study.weights[:, 0]
            alone = keeps * np.minimum(alone, weights[0].bounds.used)
            share = np.divide(share, so_far, out=alone, where=so_far > 0)
        return np.asarray(predicted + share * (later - predicted))

    def _study(self, stage: int, rows: Bools, outcome: Floats, by_treatment: bool) -> Study:
        cohort, positions = self.cohort, np.flatnonzero(rows)
        codes, arm = np.unique(cohort.treatments[rows, stage] * by_treatment, return_inverse=True)
        return Study(
            cohort.past(stage, positions, treated=self.pooled),
            None if cohort.weights is None else cohort.weights[rows],
            groups=None if cohort.groups is None else cohort.groups[rows],
            outcome=outcome[rows],
            arm=arm,
            arms=tuple(cohort.levels[code] for code in codes) if by_treatment else (None,),
            binary=cohort.binary,
            span=cohort.span,
            cause=0 * arm,
        )

    def _training(self, stage: int, rows: Bools) -> Folds:
        folds = self.folds.take(np.flatnonzero(rows))
        if not folds.training.any(axis=1).all():
            raise NoFollowersError(
                f"Too few people are left in period {self.cohort.stages[stage].period + 1} for the "
                f"folds. Use fewer periods, {arg('cv=1')} or {arg('arms=' + repr('pooled'))}."
            )
        return folds

    def _fit(
        self, stage: int, rows: Bools, outcome: Floats, learners: Learners, by_treatment: bool
    ) -> StudyFit:
        split = (
            self._study(stage, rows, outcome, by_treatment),
            self._training(stage, rows),
            self.seed,
        )
        return fit_study([split], learners, Workers())[0]

    def _under(self, regime: int, stage: int) -> Table:
        """Give the past of those at risk. A row's own residual can correct only its own past."""
        rows = np.flatnonzero(self.cohort.at_risk[:, stage])
        assigned = self.assigned[regime] if self.targets else None
        return self.cohort.past(stage, rows, assigned, self.pooled)

    def _pick(
        self, fit: StudyFit, values: Any, regime: int, stage: int, unseen: Any = None
    ) -> Floats:
        """Take each row's column for the regime's treatment, which no one may have had."""
        arms = fit.study.arms
        columns = np.array(
            [arms.index(level) if level in arms else -1 for level in self.cohort.levels]
        )
        own = columns[self.assigned[regime, stage, self.cohort.at_risk[:, stage]]]
        picked = values[np.arange(len(own)), own]
        return np.asarray(picked if unseen is None else np.where(own < 0, unseen, picked))

    def _note(self, fit: StudyFit, role: str, stage: int, group: list[int]) -> Floats:
        """Record a model of the weights, and give its chances (regimes, folds, rows at risk)."""
        self.roles |= dict(zip([role], (own.model for own in fit.models.values()), strict=False))
        self.scores += self._scores(fit, role, stage, group)
        chances = []
        for regime in group:
            table = self._under(regime, stage)
            for models in (fit.in_fold(fold, table) for fold in range(len(self.folds))):
                how = (
                    (models.propensity, 0.0) if role == "propensity" else (models.observation, None)
                )
                chances.append(self._pick(fit, how[0], regime, stage, how[1]))
        return np.reshape(chances, (len(group), len(self.folds), -1))

    def _scores(
        self, fit: StudyFit, role: str, stage: int, group: list[int]
    ) -> Iterator[NuisanceFit]:
        facts = self.cohort.stages[stage]
        where = f", {'' if facts.closes else 'before '}period {facts.period + 1}"
        where += "" if self.pooled else f", regime {self.cohort.regimes[group[0]]}"
        for score in assess(fit, Population("ATE"), None):
            shared = score.shared_as and score.shared_as + where
            yield replace(
                score, name=score.name.replace("missingness", role) + where, shared_as=shared
            )
