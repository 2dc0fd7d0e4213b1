"""Type aliases shared by the whole package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Data: TypeAlias = Any
"""What users pass: a pandas or polars object, an array or a list."""
Learner: TypeAlias = Any
"""A scikit-learn estimator."""
