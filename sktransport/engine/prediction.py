"""What ``predict`` and ``score`` mean for a time to an event: the restricted time free of any."""

from typing import Any

import numpy as np

from sktransport._messages import InputError
from sktransport._typing import Data, Floats
from sktransport.inference.curves import pseudo_values
from sktransport.inference.product_limit import RiskSets
from sktransport.inference.risk_curves import RiskCurves
from sktransport.nuisance.study_models import StudyFit
from sktransport.results.measures import Measure
from sktransport.samples.follow_up import split_structured
from sktransport.samples.horizons import Horizons
from sktransport.samples.reading import read_follow_up
from sktransport.samples.sample import Study
from sktransport.samples.table import Table


def restricted_means(fit: StudyFit, fold: int, table: Table) -> Floats:
    """Predict each row's under each arm, from one fold's hazards."""
    sums = Measure("rmst", Horizons.of(fit.study).limit).sums(fit.study)
    hazards = [own.at(table, np.full(len(table), fold)) for own in fit.events]
    curves = RiskCurves(fit.study, hazards, None, np.empty(0))
    return np.asarray(sums.offset + curves.sums(sums.coefficients)[0][0].T)


def restricted_pseudo_values(
    fitted: Study, y: Data, event: Data, censored: Any, size: int
) -> Floats:
    """Give outcomes, free of censoring, to score those predictions against."""
    y, event = split_structured(y, event)
    if event is None:
        raise InputError(
            "A time to an event cannot be scored without event. A search passes it on only with "
            "metadata routing; or give the search scoring=make_nuisance_scorer()."
        )
    study = read_follow_up(y, event, censored=censored, size=size)
    sums = Measure("rmst", Horizons.of(fitted).limit).sums(study)
    return np.asarray(pseudo_values(sums, RiskSets.of(study, study.survey))[0])
