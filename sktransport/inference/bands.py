"""Simultaneous limits: the largest standardised draw of a curve's joint normal distribution."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, stdtrit

from sktransport._typing import Floats
from sktransport.inference.variance import Contributions

# Sums of independent units have the units' correlations, so this many of them stand for any number.
_POOLS, _DRAWS = 300, 4_000


def pool_units(samples: Sequence[Contributions]) -> Floats:
    """Add up each sample's contributions in pools of whole units, the same for any columns."""
    pools = []
    for sample in samples:
        sums = sample.totals()
        pool = np.random.default_rng(0).permutation(len(sums)) % _POOLS
        pools.append(csr_array((np.ones(len(sums)), (pool, np.arange(len(sums))))) @ sums)
    return np.vstack(pools)


def band_multipliers(errors: Floats, df: Floats, level: float) -> Floats:
    """Give each time's multiplier of its standard error, from pools (pools, times)."""
    sizes = np.linalg.norm(errors, axis=0)
    draws = np.random.default_rng(0).standard_normal((_DRAWS, len(errors)), dtype=np.float32)
    largest = np.abs(draws @ (errors / np.where(sizes > 0, sizes, 1)).astype(np.float32)).max(
        axis=1
    )
    tail = min(float(ndtr(-float(np.quantile(largest, level)))), (1 - level) / 2)
    return np.asarray(-stdtrit(np.minimum(df, 1e9), tail))
