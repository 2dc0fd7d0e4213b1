"""The named members of a super learner, as parameters and as a diagram."""

from contextlib import suppress
from typing import Any, Self

from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.utils import get_tags

from sktransport._messages import InputError
from sktransport._typing import Learner
from sktransport.learners._fitting.suitability import check_not_pygam
from sktransport.learners.super_learner.catalogue import named_members


class NamedMembers(BaseEstimator):
    """Give ``estimators``, a list of (name, learner), the conventions of a scikit-learn stack."""

    estimators: list[Any] | None
    _classifier: bool

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters; with ``deep``, each member and its own as ``name__parameter``."""
        params: dict[str, Any] = super().get_params(deep=deep)
        for name, member in self._named() if deep else ():
            params[name] = member
            if hasattr(member, "get_params"):
                params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, the members' too.

        Parameters
        ----------
        **params
            ``name=learner`` replaces a member and ``name="drop"`` leaves it out.

        Returns
        -------
        self
        """
        self.estimators = params.pop("estimators", self.estimators)
        named = self._named()
        if not dict(named).keys().isdisjoint(key.partition("__")[0] for key in params):
            self.estimators = [(name, params.pop(name, member)) for name, member in named]
        super().set_params(**params)
        return self

    def _named(self) -> list[tuple[str, Learner]]:
        """List the members, or none if they are malformed: only ``fit`` may complain."""
        with suppress(InputError):
            return self._listed()
        return []

    def _listed(self) -> list[tuple[str, Learner]]:
        entries = ["auto"] if self.estimators is None else self.estimators
        return named_members(entries, self._classifier) if isinstance(entries, list | tuple) else []

    def _active(self) -> list[tuple[str, Learner]]:
        return [(name, member) for name, member in self._named() if member != "drop"]

    def _checked_members(self) -> list[tuple[str, Learner]]:
        names, members = [name for name, _ in self._listed()], self._active()
        if not members:
            raise ValueError(
                "estimators must be a list of learners, names or (name, estimator) pairs, not all "
                f"of them 'drop', but is {self.estimators!r}."
            )
        reserved = self.get_params(deep=False)
        for name in names:
            if names.count(name) > 1 or "__" in name or name in reserved:
                raise ValueError(
                    f"The name {name!r} in estimators is repeated, contains '__' or is that of a "
                    "parameter. Give each learner a name of its own."
                )
        fits_job = is_classifier if self._classifier else is_regressor
        job = "classifier with predict_proba" if self._classifier else "regressor"
        for name, member in members:
            check_not_pygam(f"The learner {name!r}", member)
            if not (hasattr(member, "fit") and fits_job(member)):
                raise ValueError(f"The learner {name!r} should be a {job}, but is {member!r}.")
        return members

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        members = [member for _, member in self._active() if hasattr(member, "__sklearn_tags__")]
        inputs = [get_tags(member).input_tags for member in members]
        for tag in ("allow_nan", "sparse", "string", "categorical"):
            setattr(tags.input_tags, tag, all(getattr(accepts, tag) for accepts in inputs))
        return tags
