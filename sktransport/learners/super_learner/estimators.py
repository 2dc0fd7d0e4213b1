"""The super learner: learners combined with the weights that minimise cross-validated risk."""

from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted, validate_data

from sktransport._typing import Bools, Data, Floats, Ints, Learner
from sktransport.learners._fitting.folds import nested_splits, unit_codes
from sktransport.learners._fitting.predictions import MeanMixin, ProbabilityMixin
from sktransport.learners._fitting.rows import Rows, weights_among
from sktransport.learners._fitting.seeds import draw_seed, seeded_clone
from sktransport.learners._fitting.subsets import Fits, as_table, predict_expected
from sktransport.learners.super_learner.combination import Combination, check_combination
from sktransport.learners.super_learner.members import NamedMembers
from sktransport.learners.super_learner.risks import RiskTable, nested_risks
from sktransport.learners.super_learner.stacking import Stack, describe, stack_members


class _SuperLearner(TransformerMixin, NamedMembers):
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    loss: str
    weights_: Floats
    cv_risks_: Floats
    oof_predictions_: Floats
    learner_names_: list[str]
    failures_: dict[str, str]
    estimators_: list[Learner]
    named_estimators_: Any

    def __init__(
        self,
        estimators: list[Any] | None = None,
        *,
        cv: Any = 5,
        combination: Combination = "convex",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.cv = cv
        self.combination = combination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Data, y: Data, *, groups: Data = None, **fit_params: Any) -> Self:
        """Cross-validate the members, weigh them, and refit each on all the rows.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            The covariates. A frame reaches the members as a frame.
        y : array of shape (n_rows,)
            The outcome.
        groups : array of shape (n_rows,), optional
            Labels of rows that must share a fold, here and inside the members.
        **fit_params
            Only ``sample_weight``, which weighs the members' fits and their risks.

        Returns
        -------
        self
        """
        data = Rows.check(X, y, weights_among(fit_params), groups, self._classifier)
        if groups is not None and not unit_codes(data.groups, len(data.y)).any():
            raise ValueError("groups has one value, and cross-validation needs at least two.")
        (stack,) = self._stack(data, np.ones((1, len(data.y)), dtype=bool))
        return self._adopt(stack)

    def transform(self, X: Data) -> Floats:
        """Give the predictions of each member that did not fail.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            Covariates, with the columns that were fitted.

        Returns
        -------
        ndarray of shape (n_rows, n_features_out)
            A column a member or, with more than two classes, one for each member and class.
        """
        X = self._checked(X)
        columns = [self._predict_member(name, X) for name in self._fitted_names()]
        binary = self._classifier and len(self.classes_) == 2
        return np.column_stack([column[:, 1] for column in columns] if binary else columns)

    def get_feature_names_out(self, input_features: Data = None) -> Any:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : array-like of str, optional
            Only checked against the names that were fitted.

        Returns
        -------
        ndarray of str
        """
        # This mixin is the public way to scikit-learn's check of the names.
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        n_classes = len(self.classes_) if self._classifier else 2
        suffixes = [""] if n_classes == 2 else range(n_classes)
        prefix = type(self).__name__.lower()
        names = [f"{prefix}_{name}{end}" for name in self._fitted_names() for end in suffixes]
        return np.array(names, dtype=object)

    def risk_table(
        self, X: Data, y: Data, *, cv: Any = 5, sample_weight: Data = None, groups: Data = None
    ) -> RiskTable:
        """Cross-validate the whole super learner, and set its risk beside its members'.

        The weights are chosen afresh inside each outer training set, so no row helps to choose
        the weights that predict it. This estimator need not be fitted, and is not changed.

        Parameters
        ----------
        X, y, sample_weight, groups
            As in `fit`.
        cv : int, splitter or list of splits, default=5
            The outer folds.

        Returns
        -------
        RiskTable
        """
        data = Rows.check(X, y, sample_weight, groups, self._classifier)
        names = [name for name, _ in self._checked_members()]
        return nested_risks(self, names, data, cv, draw_seed(self.random_state))

    def _fit_subsets(
        self, X: Data, y: Data, subsets: Bools, sample_weight: Data = None, groups: Data = None
    ) -> Fits:
        template = copy(self)
        if not self._classifier:
            y = np.where(subsets.any(axis=0), y, 0)  # Rows that no fit uses need no outcome.
        data = Rows.check(X, y, sample_weight, groups, self._classifier)
        return _StackedFits(template, template._stack(data, subsets))

    def _stack(self, data: Rows, subsets: Bools) -> list[Stack]:
        check_combination(self.combination, self.loss)
        seed = draw_seed(self.random_state)
        members = [(name, seeded_clone(member, seed)) for name, member in self._checked_members()]
        validate_data(self, data.X, data.y, skip_check_array=True)
        self.learner_names_ = [name for name, _ in members]
        if self._classifier:
            self.classes_ = data.classes
        splits = nested_splits(
            self.cv, data.X, data.y, subsets, data.groups, seed, stratify=self._classifier
        )
        return stack_members(
            members, data, subsets, splits, self.combination, self.loss, self.n_jobs
        )

    def _adopt(self, stack: Stack) -> Self:
        self.weights_, self.cv_risks_ = stack.weights, stack.risks
        self.oof_predictions_ = stack.out_of_fold()
        self.failures_ = {name: describe(error) for name, error in stack.failures.items()}
        models = {k: fits.model(i) for k, (fits, i) in stack.fits.items()}
        self.estimators_ = [models.get(k) for k in range(len(self.learner_names_))]
        fitted = dict(zip(self.learner_names_, self.estimators_, strict=True))
        self.named_estimators_ = Bunch(**{n: fitted.get(n, "drop") for n, _ in self._named()})
        return self

    def _fitted_names(self) -> list[str]:
        return [name for name in self.learner_names_ if name not in self.failures_]

    def _checked(self, X: Data) -> Data:
        check_is_fitted(self)
        return validate_data(self, as_table(X), skip_check_array=True, reset=False)

    def _predict_member(self, name: str, X: Data) -> Floats:
        classes = self.classes_ if self._classifier else None
        predictions = predict_expected(self.named_estimators_[name], X, classes)
        if not np.isfinite(predictions).all():
            raise ValueError(
                f"The learner {name!r} predicted NaN or infinity for these rows. Check X, or leave "
                f"the learner out with set_params({name}='drop') and fit again."
            )
        return predictions

    def _respond_to(self, X: Data) -> Floats:
        X = self._checked(X)
        weighted = zip(self.learner_names_, self.weights_, strict=True)
        return np.asarray(sum(w * self._predict_member(name, X) for name, w in weighted if w))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "named_estimators_")


@dataclass(frozen=True)
class _StackedFits:
    template: _SuperLearner
    stacks: list[Stack]

    def predict(self, i: int, rows: Ints) -> Floats:
        return self.stacks[i].predict(rows)

    def model(self, i: int) -> Learner:
        return copy(self.template)._adopt(self.stacks[i])


class SuperLearnerRegressor(MeanMixin, _SuperLearner):
    """The weighted average of regressors with the least cross-validated squared error.

    Parameters
    ----------
    estimators : list, optional
        The members: estimators, names such as ``"glm"`` or ``"SL.gam"``, or (name, estimator)
        pairs, in which ``"drop"`` leaves one out. By default those of the ``"auto"`` library.
    cv : int, "auto", splitter or list of splits, default=5
        The folds that the members share. A number deals rows, or whole groups, at random, and
        shrinks to fit small samples. ``"auto"`` is 5, but inside an estimator that cross-fits in
        five folds or more it reuses those.
    combination : {"convex", "discrete"} or callable, default="convex"
        The best weights that are non-negative and sum to one; the best single member; or
        ``rule(predictions, y, sample_weight)``, which returns a weight for each column.
    n_jobs : int, optional
        Workers for the fits of members that share no work between folds.
    random_state : int, RandomState or None, default=0
        Seeds the folds, and every member and splitter that has no seed of its own.

    Attributes
    ----------
    learner_names_ : list of str
        The members that were not dropped, in the order of the attributes below.
    weights_, cv_risks_ : ndarray of shape (n_learners,)
        Their weights and cross-validated risks; zero and infinity for one that failed.
    oof_predictions_ : ndarray of shape (n_rows, n_learners)
        Their out-of-fold predictions.
    estimators_ : list of estimators
        Their fits on all the rows; None for one that failed.
    named_estimators_ : Bunch
        The same fits by name.
    failures_ : dict of str to str
        What went wrong with each member that failed.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from sklearn.linear_model import LinearRegression
    >>> members = [("mean", DummyRegressor()), ("line", LinearRegression())]
    >>> model = SuperLearnerRegressor(members).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.weights_.round(3)
    array([0., 1.])
    """

    _classifier = False
    loss = "squared_error"


class SuperLearnerClassifier(ProbabilityMixin, _SuperLearner):
    """The weighted average of classifiers' probabilities with the least cross-validated loss.

    Parameters
    ----------
    estimators, cv, combination, n_jobs, random_state
        As in `SuperLearnerRegressor`. Members need ``predict_proba``. A number of folds is
        stratified by class.
    loss : {"log_loss", "squared_error"}, default="log_loss"
        The loss behind the weights and the risks. Squared error is the Brier score.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of `predict_proba`.
    oof_predictions_ : ndarray of shape (n_rows, n_learners) or (n_rows, n_learners, n_classes)
        The out-of-fold probabilities: of the second class, if there are two.
    learner_names_, weights_, cv_risks_, estimators_, named_estimators_, failures_
        As in `SuperLearnerRegressor`.
    """

    _classifier = True

    def __init__(
        self,
        estimators: list[Any] | None = None,
        *,
        cv: Any = 5,
        loss: str = "log_loss",
        combination: Combination = "convex",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            estimators, cv=cv, combination=combination, n_jobs=n_jobs, random_state=random_state
        )
        self.loss = loss
