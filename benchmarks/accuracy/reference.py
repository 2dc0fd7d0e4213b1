"""Figures from elsewhere that the simulations are compared with."""

from math import hypot
from typing import NamedTuple


class Published(NamedTuple):
    bias: float
    sd: float
    coverage: float

    @property
    def rmse(self):
        return hypot(self.bias, self.sd)


# Cappiello, Zhang, Cui and Shen (2020).
TRANSPORT_REPLICATES = 1000
TRANSPORT = {
    ("mean-OR0-PS0", "IM"): Published(0.000, 0.068, 0.943),
    ("mean-OR0-PS0", "WT"): Published(-0.008, 0.184, 0.846),
    ("mean-OR0-PS0", "DR0"): Published(0.000, 0.095, 0.942),
    ("mean-OR0-PS0", "DR1"): Published(-0.001, 0.091, 0.935),
    ("mean-OR0-PS0", "DR2"): Published(0.000, 0.094, 0.938),
    ("mean-OR0-PS1", "IM"): Published(0.004, 0.066, 0.954),
    ("mean-OR0-PS1", "WT"): Published(0.063, 0.222, 0.929),
    ("mean-OR0-PS1", "DR0"): Published(0.006, 0.098, 0.948),
    ("mean-OR0-PS1", "DR1"): Published(0.004, 0.087, 0.948),
    ("mean-OR0-PS1", "DR2"): Published(0.005, 0.093, 0.951),
    ("mean-OR1-PS0", "IM"): Published(-0.209, 0.078, 0.676),
    ("mean-OR1-PS0", "WT"): Published(0.004, 0.286, 0.905),
    ("mean-OR1-PS0", "DR0"): Published(0.000, 0.216, 0.943),
    ("mean-OR1-PS0", "DR1"): Published(-0.026, 0.124, 0.936),
    ("mean-OR1-PS0", "DR2"): Published(0.000, 0.166, 0.945),
    ("mean-OR1-PS1", "IM"): Published(-0.226, 0.077, 0.903),
    ("mean-OR1-PS1", "WT"): Published(0.057, 0.409, 0.863),
    ("mean-OR1-PS1", "DR0"): Published(0.050, 0.325, 0.893),
    ("mean-OR1-PS1", "DR1"): Published(-0.035, 0.213, 0.912),
    ("mean-OR1-PS1", "DR2"): Published(0.004, 0.237, 0.914),
    ("effect-OR0-PS0", "IM"): Published(0.005, 0.109, 0.952),
    ("effect-OR0-PS0", "WT"): Published(0.013, 0.447, 0.955),
    ("effect-OR0-PS0", "DR0"): Published(0.011, 0.178, 0.954),
    ("effect-OR0-PS0", "DR1"): Published(0.008, 0.159, 0.947),
    ("effect-OR0-PS0", "DR2"): Published(0.010, 0.172, 0.955),
    ("effect-OR0-PS1", "IM"): Published(-0.004, 0.109, 0.939),
    ("effect-OR0-PS1", "WT"): Published(0.064, 0.471, 0.952),
    ("effect-OR0-PS1", "DR0"): Published(0.004, 0.186, 0.945),
    ("effect-OR0-PS1", "DR1"): Published(0.003, 0.163, 0.938),
    ("effect-OR0-PS1", "DR2"): Published(0.003, 0.172, 0.941),
    ("effect-OR1-PS0", "IM"): Published(-0.122, 0.151, 0.859),
    ("effect-OR1-PS0", "WT"): Published(-0.039, 0.709, 0.944),
    ("effect-OR1-PS0", "DR0"): Published(-0.026, 0.481, 0.939),
    ("effect-OR1-PS0", "DR1"): Published(-0.015, 0.348, 0.930),
    ("effect-OR1-PS0", "DR2"): Published(-0.014, 0.367, 0.929),
    ("effect-OR1-PS1", "IM"): Published(-0.109, 0.140, 0.883),
    ("effect-OR1-PS1", "WT"): Published(0.032, 0.688, 0.967),
    ("effect-OR1-PS1", "DR0"): Published(-0.004, 0.488, 0.953),
    ("effect-OR1-PS1", "DR1"): Published(-0.008, 0.263, 0.947),
    ("effect-OR1-PS1", "DR2"): Published(-0.003, 0.300, 0.953),
}

# R's tmle 2.1.1 with eltmle's library, no pre-screening and otherwise its defaults.
R_TMLE = {
    "tutorial-1000": {"replicates": 394, "bias": 0.002, "rmse": 0.069, "coverage": 0.83},
    "cancer-1000": {"replicates": 372, "bias": 0.011, "rmse": 0.082, "coverage": 0.81},
}

# The median width of the default interval in sktransport 0.1.0, over the first 60 replicates.
FIRST_WIDTHS = {
    "mean-OR0-PS0": 0.3281,
    "mean-OR0-PS1": 0.3185,
    "mean-OR1-PS0": 0.3443,
    "mean-OR1-PS1": 0.3415,
    "effect-OR0-PS0": 0.5304,
    "effect-OR0-PS1": 0.5189,
    "effect-OR1-PS0": 0.5401,
    "effect-OR1-PS1": 0.5317,
    "tutorial-1000": 0.2573,
    "cancer-1000": 0.3306,
}
