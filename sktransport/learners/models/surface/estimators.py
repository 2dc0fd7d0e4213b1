"""A sparse surface of lines, curves, steps and their products, chosen from the data."""

from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations

import numpy as np

from sktransport._typing import Bools, Floats
from sktransport.learners.models._base import (
    BaseClassifier,
    BaseLearner,
    BaseRegressor,
    Batch,
    Function,
)
from sktransport.learners.models._linear import Linear
from sktransport.learners.models._numerics.likelihood import Likelihood, Quadratic, likelihood_of
from sktransport.learners.models._numerics.linalg import (
    TIE,
    TINY,
    combine,
    diagonal_matrices,
    row_chunks,
)
from sktransport.learners.models._numerics.scaling import Scaling, standardise_in_order
from sktransport.learners.models._numerics.selection import Selection
from sktransport.learners.models._numerics.solver import EXCLUDED, fit_by_reml, maximise
from sktransport.learners.models.surface.factors import Factors, Term, multiply
from sktransport.learners.models.surface.search import Dictionary

MAX_LINES, MAX_TERMS, MAX_ROUNDS = 200, 80, 8  # main terms tried, terms kept, rounds: the cost
PROPOSED_RANGE, PARENTS_RANGE = (8, 30), (4, 12)  # a round's breadth, which grows as root n
ROWS_A_TERM = 4  # with fewer, the residual variance that prices a term is unreliable
SEARCH_RIDGE, INTERCEPT_RIDGE = 0.3, 0.01  # keep the log odds finite while terms are being chosen
REACH = 2
"""A product may grow to this multiple of its largest value in the training rows. One with a rare
level can be near zero in all of them, and huge in a new row at that level."""


@dataclass(frozen=True)
class _Surface:
    line: Function
    scaling: Scaling
    factors: Factors
    terms: list[Term]
    coef: Floats
    limits: Floats

    def __call__(self, X: Floats) -> Floats:
        scores, values = self.line(X), self.factors(self.scaling(X))
        for term, coef, limit in zip(self.terms, self.coef, self.limits, strict=True):
            scores += coef * multiply(values, term).clip(-limit, limit)
        return scores


@dataclass(frozen=True)
class _Basis:
    scaling: Scaling
    columns: Floats
    dictionary: Dictionary
    n_columns: int
    n_proposed: int
    n_parents: int

    @property
    def entries_per_fit(self) -> int:
        n_terms = min(len(self.columns), MAX_LINES) + 2 * self.n_proposed
        return n_terms * (len(self.columns.T) + 4 * n_terms)

    def design(self, terms: list[list[Term]]) -> Floats:
        """Evaluate each fit's terms, padded with zeros to one length."""
        factors, n_lines = self.dictionary.factors, len(self.columns)
        values = dict(enumerate(self.columns))
        bent = sorted(f for f in set().union(*chain(*terms)) if f >= n_lines)
        for part in row_chunks(len(bent), self.columns.shape[1], least=1):
            positions = np.array(bent[part], dtype=np.intp)
            values.update(zip(bent[part], factors.take(positions)(self.columns), strict=True))
        design = np.empty((len(terms), max(map(len, terms)), self.columns.shape[1]))
        for rows, own in zip(design, terms, strict=True):
            rows[len(own) :] = 0
            for row, term in zip(rows, own, strict=False):
                row[:] = multiply(values, term) if term else 1
        return design


@dataclass
class _Model:
    """One fit's progress."""

    lines: list[Term]
    """The main terms, which stay candidates throughout."""
    cost: dict[Term, float]
    coef: dict[Term, float]
    """Of the chosen terms; after the intercept, the strongest come first."""
    finished: bool = False

    def candidates(self, proposed: list[Term]) -> list[Term]:
        return list(dict.fromkeys([(), *self.lines, *sorted(self.coef), *proposed]))

    def parents(self, count: int) -> list[Term]:
        """List the strongest terms and their parts, for new factors to multiply."""
        parts = (p for term in self.coef for size in (1, 2) for p in combinations(term, size))
        return list(dict.fromkeys(parts))[:count]


class _SurfaceLearner(BaseLearner):
    _screens = True

    def _learn_basis(self, X: Floats, weight: Floats) -> _Basis:
        scaling, design = standardise_in_order(X, weight)
        root = np.sqrt(weight.sum())
        n_proposed = int(np.clip(root / 4, *PROPOSED_RANGE))
        n_parents = int(np.clip(root / 8, *PARENTS_RANGE))
        dictionary = Dictionary.learn(design[1:], weight, self._n_columns - X.shape[1])
        return _Basis(scaling, design[1:], dictionary, X.shape[1], n_proposed, n_parents)

    def _fit_batch(self, basis: _Basis, targets: Floats, weights: Floats) -> Batch:
        flat = likelihood_of(np.ones((1, weights.shape[1])), targets, weights, self._binary)
        models = _start(basis, flat)
        live, proposed = np.arange(len(models)), [list[Term]() for _ in models]
        for round_ in range(MAX_ROUNDS + 1):
            current = [models[fit] for fit in live]
            terms = [model.candidates(new) for model, new in zip(current, proposed, strict=True)]
            likelihood = type(flat)(basis.design(terms), targets, weights[live])
            residuals, working = _select(likelihood, current, terms)
            going = np.array([round_ == 0 or not model.finished for model in current])
            if round_ == MAX_ROUNDS or not going.any() or not len(basis.columns):
                break
            live = live[going]
            proposed = _propose(basis, [models[f] for f in live], residuals[going], working[going])

        # Each chosen term is shrunk on its own; the lines left out share one ridge penalty.
        terms = [model.candidates([]) for model in models]
        likelihood = type(flat)(design := basis.design(terms), targets, weights)
        coef = _table([model.coef for model in models], terms, 0.0)
        chosen = _table([dict.fromkeys(model.coef, 1.0) for model in models], terms, 0.0) > 0
        groups = np.where(chosen, np.cumsum(chosen, axis=1), 1)
        groups[:, 0] = 0
        coef = fit_by_reml(likelihood, groups, coef)
        largest = np.abs(design).max(axis=2, where=weights[:, None] > 0, initial=0)
        products = _table([{t: len(t) for t in own} for own in terms], terms, 0) > 1
        limits = np.where(products, REACH * largest, np.inf)
        scores = combine(coef, design.clip(-limits[:, :, None], limits[:, :, None], out=design))
        return Batch(list(map(partial(_function, basis), terms, coef, limits)), scores[:, None])


def _table(values: list[dict[Term, float]], terms: list[list[Term]], missing: float) -> Floats:
    """Look up each fit's terms (fits, terms)."""
    table = np.full((len(terms), max(map(len, terms))), missing)
    for row, known, own in zip(table, values, terms, strict=True):
        row[: len(own)] = [known.get(term, missing) for term in own]
    return table


def _start(basis: _Basis, flat: Likelihood) -> list[_Model]:
    """Begin with the intercept, and as main terms the columns most related to the outcome."""
    intercepts, models = flat.null(), []
    related = np.abs(flat.residuals(combine(intercepts, flat.design))[0] @ basis.columns.T)
    for intercept, order in zip(intercepts[:, 0], np.argsort(-related), strict=True):
        lines: list[Term] = [(j,) for j in sorted(order[:MAX_LINES].tolist())]
        models.append(
            _Model(lines, dict.fromkeys(lines, basis.dictionary.line_cost), {(): intercept})
        )
    return models


def _propose(
    basis: _Basis, models: list[_Model], residuals: Floats, weights: Floats
) -> list[list[Term]]:
    parents = [model.parents(basis.n_parents) for model in models]
    found, proposed = basis.dictionary.propose(parents, residuals, weights, basis.n_proposed), []
    for model, costs in zip(models, found, strict=True):
        known = {*model.coef, *model.lines}
        new = [term for term in costs if term not in known][: basis.n_proposed]
        model.cost |= {term: costs[term] for term in new}
        proposed.append(new)
    return proposed


def _select(
    likelihood: Likelihood, models: list[_Model], terms: list[list[Term]]
) -> tuple[Floats, Floats]:
    """Choose among each model's candidates; give the standardised residuals and their weights."""
    coef = _table([model.coef for model in models], terms, np.nan)
    before, coef = ~np.isnan(coef), np.nan_to_num(coef)
    problem = working = likelihood.quadratic(coef)
    ridge = np.where(np.arange(coef.shape[1]) > 0, SEARCH_RIDGE, INTERCEPT_RIDGE)
    if problem.total is None:
        problem = Quadratic(working.gram + np.diag(ridge), working.moment)
    selection = Selection(problem, before)
    costs = _table([model.cost for model in models], terms, EXCLUDED)
    most = np.minimum(1 + likelihood.size / ROWS_A_TERM, MAX_TERMS)
    selection.search(costs, most)
    # The new terms then pay for any extra noise in their rows, or leave again.
    costs *= np.sqrt(_noise_ratios(likelihood, coef, selection, selection.active & ~before))
    selection.search(np.where(before | selection.active, costs, EXCLUDED), most)
    active = selection.active
    if problem.total is None:
        penalty = diagonal_matrices(np.where(active, ridge, EXCLUDED))
        coef = maximise(likelihood, penalty, coef * active, working.gram, tolerance=1.0) * active
    else:
        coef = likelihood.restore(selection.coef)

    strength = np.where(active, selection.evidence(), -1).round(6)
    order = np.argsort(-strength, axis=1, kind="stable").tolist()
    for fit, (model, own) in enumerate(zip(models, terms, strict=True)):
        model.coef = {own[j]: coef[fit, j] for j in order[fit][: active[fit].sum()]}
        model.finished = not (active[fit] & ~before[fit]).any()
    residuals, weights = likelihood.residuals(combine(coef, likelihood.design))
    variance = problem.variance(selection.coef, active.sum(axis=1).astype(float))
    return residuals / np.sqrt(variance)[:, None], weights


def _noise_ratios(
    likelihood: Likelihood, start: Floats, selection: Selection, new: Bools
) -> Floats:
    """Say how much noisier than average the rows are on which each `new` term rests; at least one.

    This is the jackknife variance of its coefficient over the model's. Without it, heavy tails
    and uneven variances pass for evidence, and terms are chosen to fit single rows.
    """
    residuals, weights = likelihood.residuals(combine(start, likelihood.design))
    change = likelihood.restore(selection.coef) - start
    residuals -= weights * combine(change, likelihood.design)
    noise = selection.problem.variance(selection.coef, selection.active.sum(axis=1).astype(float))
    counts, ratios = np.maximum(likelihood.weights, 1), np.zeros(start.shape)
    for fit in np.flatnonzero(new.any(axis=1)).tolist():
        active, inverse = selection.active[fit], selection.inverse(fit)
        for rows in row_chunks(counts.shape[1], 2 * len(inverse)):
            design, count = likelihood.design[fit, active, rows], counts[fit, rows]
            pulls = inverse @ design
            leverage = np.einsum("qn,qn->n", pulls, design) * weights[fit, rows] / count
            squares = (residuals[fit, rows] / np.maximum(1 - leverage, TIE)) ** 2 / count
            ratios[fit, new[fit]] += pulls[new[fit, active]] ** 2 @ squares
        ratios[fit, active] /= noise[fit] * inverse.diagonal() + TINY
    return np.maximum(ratios, 1)


def _function(basis: _Basis, terms: list[Term], coef: Floats, limits: Floats) -> Function:
    """Keep only what prediction needs."""
    n_lines, main, places = len(basis.columns), np.zeros(1 + len(basis.columns)), []
    for place, (term, value) in enumerate(zip(terms, coef.tolist(), strict=False)):
        if len(term) > 1 or (term and term[0] >= n_lines):
            places.append(place)
        else:
            main[term[0] + 1 if term else 0] = value
    line = Linear(*basis.scaling.in_original_units(main[None], basis.n_columns))
    if not places:
        return line
    used, others = basis.dictionary.factors.used_by([terms[place] for place in places])
    factors = Factors(np.arange(len(used.column)), used.kind, used.shape)
    scaling = basis.scaling.take(used.column)
    return _Surface(line, scaling, factors, others, coef[places], limits[places])


class SurfaceRegressor(_SurfaceLearner, BaseRegressor):
    """A sparse model of main terms, curves, thresholds and interactions, chosen from the data.

    In the manner of Friedman's adaptive regression splines, it searches lines, squares, steps,
    hinges and products of up to three of these, and keeps a term only if it explains more than
    the best of so many would by chance. Restricted maximum likelihood (REML) then shrinks each
    term that was kept, and shrinks together the main terms that were not. It suits many columns
    of which few matter, and has nothing to tune. A product stops growing at twice its largest
    value in the training rows.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> SurfaceRegressor().fit(X, X[:, 0] * X[:, 1]).predict([[2, 3, 0, 0]]).round(2)
    array([6.])
    """


class SurfaceClassifier(_SurfaceLearner, BaseClassifier):
    """A sparse logistic model of main terms, curves, thresholds and interactions.

    The terms and their selection are those of `SurfaceRegressor`, on the log odds. With more
    than two classes, each is fitted against the rest.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    """
