"""Simple models that a result can fit for itself, to ask what a covariate contributes."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from sktransport._entropy_balancing import standardize, tilt
from sktransport._messages import InputError
from sktransport._typing import Floats
from sktransport.samples.profile import Profile
from sktransport.samples.sample import Study


class WorkingModels:
    """Least squares and entropy balancing, arm by arm, on each covariate and its square."""

    def __init__(self, study: Study, profile: Profile) -> None:
        self.study = study
        goal, self.covariates = profile.means, list(profile.covariates)
        if profile.figures:
            features = np.column_stack([figure.values for figure in profile.figures])
        else:
            table = self.study.covariates
            features = table.filled(table).matrix(every_level=True)
            curved = [j for j, column in enumerate(features.T) if len(np.unique(column[:1000])) > 2]
            features = np.hstack([features, (features - goal)[:, curved] ** 2])
            goal = np.r_[goal, profile.variances[curved]]
            self.covariates += [self.covariates[j] for j in curved]
        self.share = self.study.survey / self.study.survey.sum()
        self.features = standardize(features, self.share, goal)[0]

    def scales(self, contrast: Floats, without: Collection[Any] = ()) -> tuple[float, float]:
        """Give the mean squared residual and the weight's second moment, without some columns."""
        kept = [covariate not in without for covariate in self.covariates]
        noise, moments = 0.0, []
        for rows in self.study.seen.T:
            X, y, share = self.features[rows][:, kept], self.study.outcome[rows], self.share[rows]
            design, root = np.column_stack([np.ones(len(X)), X]), np.sqrt(share)
            slopes, _, rank, _ = np.linalg.lstsq(design * root[:, None], y * root, rcond=1e-9)
            noise += share @ (y - design @ slopes) ** 2 * len(y) / max(len(y) - rank, 1)
            # The penalty keeps a small arm from chasing chance imbalance.
            moments.append((tilt(X, share, penalty=1 / len(y))[1] ** 2 / share).sum())
        return float(noise), float(contrast**2 @ moments)

    def strengths(
        self, benchmarks: Sequence[Any], contrast: Floats
    ) -> dict[str, tuple[float, float]]:
        """Measure what each covariate, or list of them, adds to the two models."""
        (noise, moment), strengths = self.scales(contrast), {}
        for benchmark in benchmarks:
            keys = benchmark if isinstance(benchmark, list | tuple) else [benchmark]
            names = [self.study.covariates.encoding.name_of(key) for key in keys]
            if unknown := [name for name in names if name not in self.covariates]:
                raise InputError(
                    f"benchmark {unknown[0]!r} is not one of the covariates adjusted for "
                    "at baseline, "
                    f"{list(dict.fromkeys(self.covariates))}."
                )
            short_noise, short_moment = self.scales(contrast, without=names)
            c_y = float(np.clip(short_noise / noise - 1, 0, 1)) if noise > 0 else 0.0
            strengths[" + ".join(map(str, names))] = c_y, max(1 - short_moment / moment, 0)
        return strengths

    def strongest(self, count: int) -> list[Any]:
        """Name the covariates that are most out of balance and most tied to the outcome."""
        strength = np.zeros(len(self.covariates))
        for seen in self.study.seen.T:
            X, y, share = self.features[seen], self.study.outcome[seen], self.share[seen]
            share = share / share.sum()
            strength += np.abs((share @ X) * ((share * (y - share @ y)) @ X))
        return list(dict.fromkeys(self.covariates[j] for j in np.argsort(-strength)))[:count]
