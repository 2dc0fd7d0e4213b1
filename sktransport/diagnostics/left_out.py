"""Whom a restriction to the study's support left out."""

from dataclasses import dataclass

from sktransport._tables import Block, Listing, Printable
from sktransport._typing import Bools

_FEW_PEOPLE = 5


@dataclass(frozen=True, eq=False, repr=False)
class LeftOut(Printable):
    """The part of the population that ``restrict=True`` left out; ``result.left_out``.

    Attributes
    ----------
    share : float
        Their share of the population, by its survey weights.
    reasons : tuple of str
        Each rule that left people out, with its share.
    characteristics : Listing
        The covariates of those who were kept, and of those who were not.
    study, target : ndarray of bool
        Whether each row of the input was left out. ``target`` is None if there is none.
    """

    share: float
    reasons: tuple[str, ...]
    characteristics: Listing
    study: Bools
    target: Bools | None

    @property
    def n_rows(self) -> int:
        """How many rows of both samples were left out."""
        return int(self.study.sum() + (0 if self.target is None else self.target.sum()))

    def _sentence(self) -> str:
        return (
            f"Restricted to the study's support, which left out {self.share:.1%} of the "
            f"whole population: {'; '.join(self.reasons)}. The result describes the rest."
        )

    def _blocks(self) -> list[Block]:
        # The means of very few people would be their own values.
        shown = self.characteristics.rows[0][-1] > _FEW_PEOPLE
        return [self._sentence(), *[self.characteristics] * shown]
