"""Draw the README's picture. Run it from the repository's root."""

import matplotlib.pyplot as plt

from sktransport import TransportDR, plots
from sktransport.datasets import make_transport

data = make_transport(trial=True, random_state=0)
result = TransportDR().fit(data.X, data.y, treatment=data.treatment).estimate(data.X_target)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 2.8), layout="constrained")
plots.plot_overlap(result, ax=left)
plots.plot_forest({"In the trial": result.unadjusted, "In the target": result}, ax=right)
right.axvline(data.truth, color="C1", linestyle="--")
right.set_title("The dashed line is the target's true effect", loc="left", size="small")
figure.savefig("docs/transport.png", dpi=110)
