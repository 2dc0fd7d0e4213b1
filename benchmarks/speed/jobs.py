"""The jobs, their peers and their targets."""

from dataclasses import dataclass, field

# Each Python side is a module, whose functions are the jobs' calls.
SIDES = {
    "ours": "sktransport",
    "stacking": "stacking with pygam",
    "double_ml": "DoubleML",
    "R": "R",
    "riskRegression": "riskRegression",
    "grf": "grf",
    "ltmle_small": "ltmle",
    "lmtp_small": "lmtp",
}
PYTHON_SIDES = ("ours", "stacking", "double_ml")
PUBLIC_FILES = {
    "cattaneo2": "cattaneo2.csv",
    "acic": "acic2016/sets.npz",
    "rotterdam": "../follow_up/data/rotterdam.csv",
}


@dataclass(frozen=True)
class Job:
    """A `call` on `data`, timed `repeats` times after a warm-up or, if that is 1, once and cold.

    `speedups` gives how many times faster than each peer we aim to be; the peer runs `peer_job`,
    if that is not this job. `baseline` names another of our jobs, the most times as long that
    this one may take, and what that job is. Our other limits are `memory`, as a multiple
    of the data, and `gigabytes`. With `at_once`, that many processes run with no limit on threads.
    """

    title: str
    call: str
    data: str
    repeats: int = 1
    speedups: dict = field(default_factory=dict)
    peer_job: str | None = None
    baseline: tuple[str, float, str] | None = None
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
    "columns_200": Job("`TMLE()`, 500 x 200", "default_tmle", "columns_200"),
    **_beside_a_tenth("`TMLE()`, 300 x {:,}", "columns", 3900),
    **_beside_a_tenth("`TMLE()`, 300 x {:,}", "columns", 10_000),
    **_beside_a_tenth("`TMLE()`, {:,} levels on 4,000 rows", "levels", 1000),
    "cox": Job(
        "Cox-based curves at 20 horizons, Rotterdam", "cox", "rotterdam", 3, {"riskRegression": 20}
    ),
    "curves": Job("`TMLE()`, a restricted mean, Rotterdam", "rmst", "rotterdam", 3, {"grf": 2}),
    "times_10k": Job("The same, 10,000 distinct times", "rmst", "times_10k"),
    "times_100k": Job(
        "The same, 100,000",
        "rmst",
        "times_100k",
        baseline=("times_10k", 12, "a tenth of the rows"),
        gigabytes=2,
    ),
    **{
        f"{peer}_{count}": Job(
            f"{rule}, 1,000 people in {count} periods",
            call,
            f"periods_{count}",
            1,
            {f"{peer}_small": 20},
        )
        for peer, rule, call in (
            ("ltmle", "Longitudinal TMLE", "ltmle"),
            ("lmtp", "SDR, cross-fitted", "sdr"),
        )
        for count in (4, 10)
    },
    "history_10": Job(
        "`LongitudinalTMLE()`, one horizon, 10,000 people in 10 periods", "regimes", "history_10"
    ),
    "history_20": Job(
        "The same, 20 periods",
        "regimes",
        "history_20",
        baseline=("history_10", 4, "half the periods"),
        gigabytes=2,
    ),
    "target_1m": Job("Default `estimate`, 5,000 + 1,000,000 x 20", "estimate", "target_1m"),
    "target_10m": Job(
        "Default `estimate`, 5,000 + 10,000,000 x 20",
        "estimate",
        "target_10m",
        baseline=("target_1m", 12, "a tenth of the rows"),
        memory=3,
    ),
}
