"""pygam's generalised additive models as scikit-learn estimators."""

import ast
import io
import math
import threading
import warnings
from contextlib import redirect_stdout
from copy import copy, deepcopy
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from sktransport._typing import Data, Floats
from sktransport.learners._fitting.predictions import MeanMixin, ProbabilityMixin
from sktransport.learners._fitting.rows import Rows, weights_among
from sktransport.learners.models._input import learn_matrix, read_matrix

_STDOUT = threading.Lock()
"""Threads that redirected standard output at once could leave it redirected."""


@dataclass(eq=False, repr=False)
class _GAM(BaseEstimator):
    terms: Any = "auto"
    _: KW_ONLY
    lam: Any = None
    n_splines: Any = None
    max_iter: int = 100
    tol: float = 1e-4

    __metadata_request__fit: ClassVar = {"sample_weight": True}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters. pygam's terms look like estimators, but are not nested ones."""
        params: dict[str, Any] = super().get_params(deep=False)
        return params

    def __sklearn_clone__(self) -> Self:
        # scikit-learn would rebuild the terms from their own get_params, which loses them.
        twin = copy(self)
        twin.__dict__ = deepcopy({k: v for k, v in vars(self).items() if not k.endswith("_")})
        return twin

    def fit(self, X: Data, y: Data, **fit_params: Any) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            Covariates, with no gaps.
        y : array-like of shape (n_rows,)
            Outcomes or class labels.
        **fit_params
            Only ``sample_weight``, whose scale does not matter.

        Returns
        -------
        self
        """
        import pygam

        data = Rows.check(X, y, weights_among(fit_params), None, is_classifier(self))
        if data.classes is not None and len(data.classes) < 2:
            raise ValueError("y has one class, and a classifier needs at least two.")
        family = pygam.LinearGAM if data.classes is None else pygam.LogisticGAM
        X = self._columns(data.X, learn_matrix(self, data.X))
        shares = data.shares(np.arange(len(X)))
        seen = X[shares > 0]
        terms = self._terms(seen)
        self.constants_ = np.where(np.ptp(seen, axis=0) == 0, seen[0], np.nan)
        # pygam solves the wrong system with fewer rows than coefficients. Copies of the rows that
        # share out their weight leave the objective as it was. Twice as many leaves room for the
        # rows that it sets aside as saturated.
        rows = np.flatnonzero(shares)
        n_rows = len(rows)
        copies = math.ceil(2 * terms.n_coefs / n_rows)
        rows = np.tile(rows, copies)
        # Weights average one, since their scale would change the smoothing.
        weights = shares[rows] * n_rows / copies
        models = []
        for y in data.outcomes(rows).reshape(len(rows), -1).T:
            model = family(deepcopy(terms), max_iter=self.max_iter, tol=self.tol)
            with _STDOUT, redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
                models.append(model.fit(X[rows], y, weights=weights))
            if model.logs_["diffs"][-1] >= self.tol:
                message = f"pygam did not converge in {self.max_iter} steps. Raise max_iter or lam."
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.n_iter_ = max(len(model.logs_["diffs"]) for model in models)
        if data.classes is None:
            (self.gam_,) = models
        else:
            self.gams_, self.classes_ = models, data.classes
        return self

    def _terms(self, X: Floats) -> Any:
        from pygam.terms import TermList, f, s

        if not isinstance(self.terms, str):
            terms = TermList(deepcopy(self.terms))
        elif self.terms != "auto":
            terms = TermList(_parse(self.terms))
        elif self.encoding_ is None:
            terms = TermList(*map(s, range(X.shape[1])))
        else:
            kinds = [s if column.levels is None else f for column in self.encoding_.columns]
            terms = TermList(*(kind(j) for j, kind in enumerate(kinds)))
        if not len(terms):
            raise ValueError(
                "terms is empty. scikit-learn's clone empties pygam's term objects in a parameter "
                "grid; write them there as text, such as 's(0) + te(1, 2)'."
            )
        for name, value in {"lam": self.lam, "n_splines": self.n_splines}.items():
            if value is not None:
                setattr(terms, name, value)
        terms.compile(X)
        for term in terms:
            is_factor = term.info["term_type"] == "factor_term"
            if is_factor and (np.diff(np.unique(X[:, term.feature])) != 1).any():
                raise ValueError(
                    f"f({term.feature}) needs consecutive codes, or pygam merges levels. Pass a "
                    "frame in which that column is text or categorical."
                )
        return terms

    def _columns(self, X: Data, matrix: Floats) -> Floats:
        """Code categories in place of indicators, so that terms number the frame's own columns."""
        return matrix if self.encoding_ is None else np.asarray(self.encoding_.values(X))

    def _read(self, X: Data) -> Floats:
        check_is_fitted(self, "n_iter_")
        columns = self._columns(X, read_matrix(self, X))
        # A column that never varied has no effect. pygam would give it a share of the intercept.
        return np.where(np.isnan(self.constants_), columns, self.constants_)


def _parse(text: str) -> Any:
    """Read a sum of pygam's terms with literal arguments, without running the text as code."""
    import pygam

    def read(node: ast.AST) -> Any:
        match node:
            case ast.BinOp(left, ast.Add(), right):
                return read(left) + read(right)
            case ast.Call(ast.Name("s" | "l" | "f" | "te" as kind), args, keywords):
                options = {str(keyword.arg): read(keyword.value) for keyword in keywords}
                return getattr(pygam, kind)(*map(read, args), **options)
        return ast.literal_eval(node)

    try:
        return read(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, TypeError, ValueError) as error:
        raise ValueError(
            f"terms={text!r} is not a sum of pygam's s, l, f and te terms, such as "
            f"'s(0) + te(1, 2)': {error}"
        ) from error


class GAMRegressor(MeanMixin, _GAM):
    """pygam's ``LinearGAM``, for monotone, tensor and other terms that are chosen by hand.

    Parameters
    ----------
    terms : pygam terms or str, default="auto"
        Such as ``s(0, constraints="monotonic_inc") + te(1, 2)``, or the same as text. Numbers
        are positions of columns. ``"auto"`` is a spline for each numeric column and a factor for
        each text or categorical one. In a parameter grid, use text.
    lam, n_splines : number or list, optional
        The smoothing penalty and the size of the basis, in place of the terms' own.
    max_iter : int, default=100
        The most steps to take before warning.
    tol : float, default=1e-4
        The relative change in the coefficients at which to stop.

    Attributes
    ----------
    gam_ : pygam.LinearGAM
        The fitted model.
    n_iter_ : int
        The steps taken.
    """

    def _respond_to(self, X: Data) -> Floats:
        X = self._read(X)
        return np.asarray(self.gam_.predict(X))


class GAMClassifier(ProbabilityMixin, _GAM):
    """pygam's ``LogisticGAM``, for monotone, tensor and other terms that are chosen by hand.

    Parameters
    ----------
    terms, lam, n_splines, max_iter, tol
        As in `GAMRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of `predict_proba`.
    gams_ : list of pygam.LogisticGAM
        The model of the second of two classes, or of each class against the rest.
    n_iter_ : int
        The most steps that any of them took.
    """

    def _respond_to(self, X: Data) -> Floats:
        X = self._read(X)
        # Far outside the data, pygam's exp(x) / (exp(x) + 1) overflows to NaN or underflows to 0.
        with np.errstate(over="ignore", invalid="ignore"):
            each = np.column_stack([gam.predict_proba(X) for gam in self.gams_])
        each = np.maximum(np.nan_to_num(each, nan=1.0), np.finfo(float).tiny)
        if len(self.classes_) == 2:
            return np.column_stack([1 - each, each])
        return np.asarray(each / each.sum(axis=1, keepdims=True))
