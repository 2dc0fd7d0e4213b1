"""The jobs, their peers and their targets."""

from dataclasses import dataclass, field

# Each Python side is a module, whose functions bear the names of the jobs.
SIDES = {
    "ours": "sktransport",
    "stacking": "stacking with pygam",
    "double_ml": "DoubleML",
    "R": "R",
}


@dataclass(frozen=True)
class Job:
    """A computation, timed `repeats` times after a warm-up or, if `repeats` is 1, once and cold.

    `speedups` gives how many times faster than each peer we aim to be; the peer runs `peer_job`,
    if that is not this job. `memory` is our limit as a multiple of the data. `grown_from` names
    the job that has a tenth of the rows.
    """

    title: str
    data: str
    repeats: int
    speedups: dict = field(default_factory=dict)
    peer_job: str | None = None
    memory: float | None = None
    grown_from: str | None = None


JOBS = {
    "dr2": Job("DR2, 1,000 + 1,000 rows", "transport", 3, {"stacking": 10, "R": 20}),
    "tmle": Job("TMLE, cattaneo2, eltmle's library", "cattaneo2", 3, {"R": 20}),
    "aipw": Job("AIPW, GLMs, cattaneo2", "cattaneo2", 25, {"double_ml": 2}),
    "aipw_large": Job("AIPW, GLMs, 1,000,000 x 20", "million", 1, {"double_ml": 5}, memory=4),
    "boosting": Job("AIPW, gradient boosting, 10,000 x 20", "cohort", 3, {"double_ml": 1}),
    "defaults": Job(
        "`TransportDR()` against the peer's DR2", "transport", 3, {"stacking": 5}, peer_job="dr2"
    ),
    "target_1m": Job("Default `estimate`, 5,000 + 1,000,000 x 20", "target_1m", 1),
    "target_10m": Job(
        "Default `estimate`, 5,000 + 10,000,000 x 20",
        "target_10m",
        1,
        memory=3,
        grown_from="target_1m",
    ),
}
