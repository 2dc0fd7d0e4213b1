"""Simple models that a result can fit for itself, to ask what a covariate contributes."""

from collections.abc import Collection
from typing import Any

import numpy as np

from sktransport._tilting import standardize, tilt
from sktransport.inference.record import Exposure, Record


class WorkingModels:
    """Least squares and entropy balancing, arm by arm, on each covariate and its square."""

    def __init__(self, record: Record) -> None:
        self.study, profile = record.study, record.profile
        features, goal = profile.features, profile.means
        self.covariates = list(profile.covariates)
        if features is None:
            table = self.study.covariates
            features = table.filled(table).matrix(every_level=True)
            curved = [j for j, column in enumerate(features.T) if len(np.unique(column[:1000])) > 2]
            features = np.hstack([features, (features - goal)[:, curved] ** 2])
            goal = np.r_[goal, profile.variances[curved]]
            self.covariates += [self.covariates[j] for j in curved]
        self.share = self.study.survey / self.study.survey.sum()
        self.features = standardize(features, self.share, goal)[0]

    def exposure(self, without: Collection[Any] = ()) -> Exposure:
        """Fit both models, leaving out some covariates."""
        kept = [covariate not in without for covariate in self.covariates]
        noise, leverage = 0.0, []
        for seen in self.study.seen.T:
            rows = seen & (self.share > 0)
            X, y, share = self.features[rows][:, kept], self.study.outcome[rows], self.share[rows]
            design, root = np.column_stack([np.ones(len(X)), X]), np.sqrt(share)
            slopes, _, rank, _ = np.linalg.lstsq(design * root[:, None], y * root, rcond=1e-9)
            noise += share @ (y - design @ slopes) ** 2 * len(y) / max(len(y) - rank, 1)
            # The penalty keeps a small arm from chasing chance imbalance.
            leverage.append((tilt(X, share, penalty=1 / len(y))[1] ** 2 / share).sum())
        return Exposure(float(noise), np.array(leverage))

    def strongest(self, count: int) -> list[Any]:
        """Name the covariates that are most out of balance and most tied to the outcome."""
        strength = np.zeros(len(self.covariates))
        for seen in self.study.seen.T:
            X, y, share = self.features[seen], self.study.outcome[seen], self.share[seen]
            share = share / share.sum()
            strength += np.abs((share @ X) * ((share * (y - share @ y)) @ X))
        return list(dict.fromkeys(self.covariates[j] for j in np.argsort(-strength)))[:count]
