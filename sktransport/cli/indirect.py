"""Set the study's result in a published population against that trial's own."""

from dataclasses import dataclass, replace
from typing import Any

from click import ClickException

from sktransport import IndirectComparison, SurvivalCurves, SurvivalResult, TargetSummary
from sktransport.cli import labels
from sktransport.cli.figures import Figures
from sktransport.cli.files import DataFile
from sktransport.cli.roles import Roles
from sktransport.cli.variables import Variable

# What a published arm's figure may be, for each kind of outcome.
_SUITS = {
    "a time to an event": ("risk", "survival", "rmst"),
    "a binary outcome": ("events", "risk"),
    "a continuous outcome": ("mean",),
}


def table_for(figures: Figures, study: DataFile) -> TargetSummary:
    """Name the table's levels as the study does."""
    shares = dict(figures.table.proportions or {})
    for name, given in figures.by_level.items():
        labels.check_spellings(variable := Variable.read(study, name, "codes"))
        shares[name] = own = dict[Any, float]()
        for text, share in given.items():
            try:
                level = labels.find_level(variable, text, f"{figures.path}: the level")
            except ClickException:
                if share:
                    raise
                continue  # no one has it in either trial
            if own.setdefault(level, share) != share:
                raise ClickException(f"{figures.path}: {name!r} has {level!r} twice.")
    for name in shares.keys() - figures.by_level.keys():
        if (variable := Variable.read(study, name, "either")).coded or not variable.numeric:
            raise ClickException(
                f"{figures.path}: {name!r} has {variable.describe()}, so give the share of a "
                f'level, as {name} = {{ "{variable.levels[-1]}" = {shares[name]} }}.'
            )
    return replace(figures.table, proportions=shares)


@dataclass(frozen=True)
class Question:
    """Which comparison the files and the options ask for."""

    figures: Figures
    roles: Roles
    measure: str | None
    horizon: float | None
    comparator: SurvivalCurves[Any] | None

    def __post_init__(self) -> None:
        figures, timed = self.figures, self.roles.time is not None
        if bool(figures.estimates) == (self.comparator is not None):
            raise self._error(
                "give the trial's result either here, as [treatment] or [effect], or as its rows "
                "with --comparator."
            )
        if figures.anchored and self.roles.treatment is None:
            raise self._error("an anchored comparison needs the study's arms; pass --treatment.")
        own = figures.estimates[0].measure if figures.quantity == "effect" else None
        own = "hazard_ratio" if self.comparator is not None else own
        if own is not None and self.measure not in (None, own):
            raise self._error(f"the result is a {own}, so --measure cannot be {self.measure}.")
        if ("hazard_ratio" in (own, self.measure)) != (timed and own is not None):
            raise self._error(
                "a hazard ratio needs --time, and an [effect] or --comparator. To compare other "
                "things over time, give each arm's risk, survival or rmst."
            )
        if timed and own is None and self.horizon is None:
            raise self._error("pass the time of its figures as --horizon.")

    def answer(self, result: Any, arm: Any) -> IndirectComparison:
        """Compare one of the study's arms, by default the one that is not the control."""
        figures, theirs = self.figures, self.figures.estimates
        if arm is None and len(result.arms) > 2:
            raise ClickException(f"Name the arm to compare with --arm: {list(result.arms[1:])}.")
        arm = result.arms[-1] if arm is None else arm
        if self.comparator is not None:
            comparison = result.hazard_ratio(self.horizon, arm, versus=self.comparator)
        elif figures.quantity == "effect":
            when = [self.horizon] * isinstance(result, SurvivalResult)
            comparison = getattr(result, str(theirs[0].measure))(*when, arm).versus(theirs[0])
        else:
            means, measure = self._means(result)
            comparison = (
                getattr(means, measure)(arm).versus(theirs[0].versus(theirs[1], measure))
                if figures.anchored
                else means.mean(arm).versus(theirs[0], measure)
            )
        assert isinstance(comparison, IndirectComparison)
        return comparison

    def _means(self, result: Any) -> tuple[Any, str]:
        """Give our counterpart of the published arms' figure, and how to compare them."""
        timed, quantity = isinstance(result, SurvivalResult), self.figures.quantity
        kind = list(_SUITS)[0 if timed else 1 if result.binary else 2]
        if quantity not in _SUITS[kind]:
            raise self._error(f"for {kind}, give {' or '.join(_SUITS[kind])}, and not {quantity}.")
        if timed:
            return getattr(result, quantity)(self.horizon), self.measure or "difference"
        return result, self.measure or ("odds_ratio" if result.binary else "difference")

    def _error(self, message: str) -> ClickException:
        return ClickException(f"{self.figures.path}: {message}")
