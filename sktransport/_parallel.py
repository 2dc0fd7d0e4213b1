"""Run independent tasks through joblib."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from sktransport._extras import require

T = TypeVar("T")


@dataclass(frozen=True)
class Workers:
    """How many joblib workers to use, and whether to show their progress."""

    n_jobs: int | None = 1
    verbose: bool = False

    @property
    def parallel(self) -> bool:
        """Whether there is more than one worker."""
        return bool(effective_n_jobs(self.n_jobs) > 1)

    def map(
        self, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]], name: str
    ) -> list[T]:
        """Call ``function`` on each tuple of arguments; results keep the order of the tasks."""
        results: Iterable[T]
        if len(tasks) > 1 and self.parallel:
            # The multiprocessing backend can only hand over all its results at the end.
            singly = self.verbose and get_active_backend()[0].supports_return_generator
            pool = Parallel(self.n_jobs, return_as="generator" if singly else "list")
            results = pool(delayed(function)(*task) for task in tasks)
        else:
            results = (function(*task) for task in tasks)
        if self.verbose and tasks:
            results = require("tqdm.auto", "progress").tqdm(results, name, len(tasks), leave=False)
        return list(results)
