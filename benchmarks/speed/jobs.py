"""The jobs, their peers and their targets."""

from dataclasses import dataclass, field

# Each Python side is a module, whose functions are the jobs' calls.
SIDES = {
    "ours": "sktransport",
    "stacking": "stacking with pygam",
    "double_ml": "DoubleML",
    "R": "R",
}
PUBLIC_FILES = {"cattaneo2": "cattaneo2.csv", "acic": "acic2016/sets.npz"}


@dataclass(frozen=True)
class Job:
    """A `call` on `data`, timed `repeats` times after a warm-up or, if that is 1, once and cold.

    `speedups` gives how many times faster than each peer we aim to be; the peer runs `peer_job`,
    if that is not this job. `baseline` names another of our jobs, the most times as long that
    this one may take, and what that job is. Our other limits are `seconds`, `memory` as a multiple
    of the data, and `gigabytes`. With `at_once`, that many processes run with no limit on threads.
    """

    title: str
    call: str
    data: str
    repeats: int = 1
    speedups: dict = field(default_factory=dict)
    peer_job: str | None = None
    baseline: tuple[str, float, str] | None = None
    seconds: float | None = None
    memory: float | None = None
    gigabytes: float | None = None
    at_once: int | None = None


def _beside_a_tenth(title, kind, size):
    small, large = f"{kind}_{size // 10}", f"{kind}_{size}"
    baseline = (small, 3, f"a tenth of the {kind}")
    return {
        small: Job(title.format(size // 10), "default_tmle", small),
        large: Job(title.format(size), "default_tmle", large, baseline=baseline, gigabytes=2),
    }


# The limits of 12 for ten times the rows, and of 1.1 for no slower, allow for timing noise.
JOBS = {
    "dr2": Job("DR2, 1,000 + 1,000 rows", "dr2", "transport", 3, {"stacking": 10, "R": 20}),
    "tmle": Job("TMLE, cattaneo2, eltmle's library", "tmle", "cattaneo2", 3, {"R": 20}),
    "tmle_wide": Job('TMLE, `"glm-step-interaction"`, 1,000 x 40', "tmle", "wide", 1, {"R": 5}),
    "forest": Job('TMLE, `"lasso-forest"`, 10,000 x 4', "forest", "long", 1, {"R": 5}),
    "aipw": Job("AIPW, GLMs, cattaneo2", "aipw", "cattaneo2", 25, {"double_ml": 2}),
    "aipw_large": Job(
        "AIPW, GLMs, 1,000,000 x 20", "aipw", "million", 1, {"double_ml": 8}, memory=4
    ),
    "boosting": Job(
        "AIPW, gradient boosting, 10,000 x 20", "boosting", "cohort", 3, {"double_ml": 1}
    ),
    "defaults": Job(
        "`TransportDR()` against the peer's DR2",
        "defaults",
        "transport",
        3,
        {"stacking": 10},
        "dr2",
    ),
    "acic": Job("`TMLE()` against LightGBM, ACIC 2016", "att", "acic", 3, {"double_ml": 1 / 3}),
    "acic_alone": Job(
        "The same, threads unlimited",
        "att",
        "acic",
        3,
        baseline=("acic", 1.1, "on one thread"),
        at_once=1,
    ),
    "acic_twice": Job(
        "The same, two at once",
        "att",
        "acic",
        3,
        baseline=("acic_alone", 1.3, "one alone"),
        at_once=2,
    ),
    "survey": Job("`TransportDR()`, 19,000 + 5,500 x 20", "defaults", "survey"),
    "gaps": Job(
        "The same, 1% of three target columns missing",
        "defaults",
        "gaps",
        baseline=("survey", 2, "no gaps"),
    ),
    "columns_200": Job("`TMLE()`, 500 x 200", "default_tmle", "columns_200", seconds=4),
    **_beside_a_tenth("`TMLE()`, 300 x {:,}", "columns", 3900),
    **_beside_a_tenth("`TMLE()`, 300 x {:,}", "columns", 10_000),
    **_beside_a_tenth("`TMLE()`, {:,} levels on 4,000 rows", "levels", 1000),
    "target_1m": Job("Default `estimate`, 5,000 + 1,000,000 x 20", "estimate", "target_1m"),
    "target_10m": Job(
        "Default `estimate`, 5,000 + 10,000,000 x 20",
        "estimate",
        "target_10m",
        baseline=("target_1m", 12, "a tenth of the rows"),
        memory=3,
    ),
}
