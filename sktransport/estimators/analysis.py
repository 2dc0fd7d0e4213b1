"""Analyse one complete data set: pool its splits and subgroups, and find the variance."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sktransport.estimators.assessment import assess
from sktransport.estimators.reading import Case, read
from sktransport.estimators.resampling import bootstrap
from sktransport.estimators.settings import Settings
from sktransport.estimators.tally import Tally
from sktransport.inference.joint import Component, Joint, scatter
from sktransport.inference.record import NuisanceFit, Record
from sktransport.inference.variance import sandwich
from sktransport.nuisance.study_models import StudyFit
from sktransport.samples.population import Population


def analyse(
    fits: Sequence[StudyFit], population: Population, settings: Settings
) -> tuple[Joint, list[Record]]:
    """Give the joint distribution of every case's arm means, and each case's record."""
    cases = Case.all_of(fits[0].study, population)
    tallies = [Tally(case, settings) for case in cases]
    assessed: list[NuisanceFit] = []
    for reading in read(fits, population, settings):
        assessed += assess(reading)
        values = reading.values(settings)
        for tally in tallies:
            tally.add(reading, values)
    del reading, values  # as large as the target

    repeats = np.hstack([tally.estimates for tally in tallies])
    components, powers = [Component(scatter(repeats) / len(repeats))], None
    if settings.inference != "bootstrap":
        tails = [tally.mean.tails for tally in tallies if tally.mean.tails is not None]
        samples = zip(*(tally.contributions(guarded=True) for tally in tallies), strict=True)
        components += [sandwich(subgroups, corrected=bool(tails)) for subgroups in samples]
        if tails:
            powers = np.hstack([t.second for t in tails]), np.hstack([t.fourth for t in tails])
    components.append(Component(np.diag(np.hstack([t.floor() for t in tallies]))))
    mapping = np.kron(np.eye(len(cases)), tallies[0].to_arms).astype(float)
    joint = Joint(repeats.mean(axis=0), tuple(components), powers).mapped(mapping)
    if fits[0].study.binary and settings.learners.effect is None:
        joint = replace(joint, means=joint.means.clip(0, 1))
    if settings.inference == "bootstrap":
        joint = replace(
            joint, components=(*joint.components, bootstrap(fits, population, cases, settings))
        )
    return joint, [tally.record(tuple(assessed)) for tally in tallies]
