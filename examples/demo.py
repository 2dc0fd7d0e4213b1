"""Predict a randomised control group's earnings from a survey of very different people.

The National Supported Work experiment (LaLonde 1986; Dehejia and Wahba 1999) randomised job
training. Its controls show what the participants earn without it, which is what transporting the
Current Population Survey's mean to them should find.
"""

from causaldata import cps_mixtape, nsw_mixtape

from sktransport import Estimate, TransportDR

COVARIATES = ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]


def show(label: str, mean: Estimate) -> None:
    """Print a mean in dollars with its interval."""
    low, high = mean.conf_int()
    print(f"{label:<34}${mean.estimate:>7,.0f}  (95% CI {low:,.0f} to {high:,.0f})")


survey, experiment = cps_mixtape.load_pandas().data, nsw_mixtape.load_pandas().data
result = TransportDR().fit(survey[COVARIATES], survey.re78).estimate(experiment)
controls = experiment.re78[experiment.treat == 0]

print("Mean earnings in 1978, without job training")
show("Survey group, unadjusted", result.unadjusted.mean())
show("Transported to the participants", result.mean())
show("Randomised controls, actual", Estimate(controls.mean(), controls.sem()))
