"""Coverage in trials, surveys, poor overlap and indirect comparisons."""

import numpy as np

import sktransport as st
from benchmarks import markdown
from benchmarks.suites.analyses_designs import DESIGNS

METHODS = {
    "`TMLE`": st.TMLE,
    "`GFormula`": st.GFormula,
    "`IPTW`": st.IPTW,
    "`TransportDR`": st.TransportDR,
    "`TransportImputation` (STC)": st.TransportImputation,
    "`TransportWeighting` (MAIC)": st.TransportWeighting,
    "MAIC, bootstrap": lambda **own: st.TransportWeighting(inference="bootstrap", **own),
}
RUNS = {
    "trial": {"`TMLE`": 1000, "`GFormula`": 1000},
    "cohort": {"`TMLE`": 1000, "`IPTW`": 400},
    "target": {"`TransportDR`": 400},
    "table": {
        "`TransportDR`": 600,
        "`TransportImputation` (STC)": 1000,
        "`TransportWeighting` (MAIC)": 600,
        "MAIC, bootstrap": 400,
    },
}


def methods(design):
    return RUNS[DESIGNS[design].kind]


def replicate(name, method, seed):
    data = DESIGNS[name].draw(np.random.default_rng([3, seed]))
    model = METHODS[method](random_state=seed, **data.parameters)
    result = model.fit(data.X, data.y, data.arm, **data.fit).estimate(**data.estimate)
    control, treated = data.truth(result)
    found = {"mean": (result.mean(1), treated), "difference": (result, treated - control)}
    row = {"error": result.estimate - (treated - control), "std_error": result.std_error}
    for quantity, (own, truth) in found.items():
        row[quantity] = own.conf_int()[0] <= truth <= own.conf_int()[1]
    return [row | {"unadjusted": result.unadjusted.estimate}]


def tables(runs):
    """`runs` maps each design and method to a frame of its replicates."""
    rows = []
    for (name, method), own in runs.items():
        design, sd = DESIGNS[name], own.error.std()
        rows.append(
            {
                "Design": f"{design.about} (`{name}`)" * (method == next(iter(methods(name)))),
                "Method": method,
                "Runs": len(own),
                "Bias": f"{own.error.mean():.3f}",
                "SD": f"{sd:.3f}",
                "SE / SD": f"{np.sqrt(np.mean(own.std_error**2)) / sd:.2f}",
                "Coverage": f"{own['difference'].mean():.3f}, {own['mean'].mean():.3f}",
                "Efficiency": f"{own.unadjusted.var() / sd**2:.2f}" * (design.kind == "trial"),
            }
        )
    return markdown.table(
        rows,
        "All have default settings. Errors are of the difference, and coverage is of the "
        "difference and of the treated arm's mean. Efficiency is the unadjusted estimate's "
        "variance over the adjusted one's.",
    )
