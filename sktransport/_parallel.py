"""Run independent tasks through joblib, and show how far they are."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Event, Thread
from typing import Any, TypeVar

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

T = TypeVar("T")

_PATIENCE, _TICK = 2.0, 0.5  # seconds before progress appears unasked, and between redrawings
_LINE: ContextVar[Any] = ContextVar("progress", default=None)


@dataclass(frozen=True)
class Workers:
    """How many joblib workers to use, and whether to show progress; None if anyone is waiting."""

    n_jobs: int | None = 1
    verbose: bool | None = False

    @contextmanager
    def progress(self, name: str) -> Iterator[None]:
        """Keep one line on standard error, with the time so far and the count of any `map`."""
        if not (_is_watched() if self.verbose is None else self.verbose):
            yield
            return
        delay, done = 0 if self.verbose else _PATIENCE, Event()
        layout = "{desc} [{elapsed}{postfix}]"
        line = tqdm(desc=name, leave=False, delay=delay, miniters=0, bar_format=layout)

        def tick() -> None:  # tqdm draws only when told to, and one task can be most of a call
            while not done.wait(_TICK):
                line.update(0)

        ticker, token = Thread(target=tick, daemon=True), _LINE.set(line)
        ticker.start()
        try:
            yield
        finally:
            done.set()
            ticker.join()
            line.close()
            _LINE.reset(token)

    def map(
        self, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]], name: str
    ) -> list[T]:
        """Call ``function`` on each tuple of arguments; results keep the order of the tasks."""
        line = None if self.verbose is False else _LINE.get()
        results: Iterable[T] = (function(*task) for task in tasks)
        if len(tasks) > 1 and effective_n_jobs(self.n_jobs) > 1:
            # The multiprocessing backend can only hand over all its results at the end.
            singly = line is not None and get_active_backend()[0].supports_return_generator
            pool = Parallel(self.n_jobs, return_as="generator" if singly else "list")
            results = pool(delayed(function)(*task) for task in tasks)
        if line is None:
            return list(results)
        done: list[T] = []
        for result in results:
            done.append(result)
            line.set_postfix_str(f"{name}: {len(done)} of {len(tasks)}", refresh=False)
            line.update(0)
        line.set_postfix_str("", refresh=False)
        return done


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook, and we are not one of many workers."""
    # A notebook's stream denies being a terminal, and tqdm's own display there needs ipywidgets.
    notebook = type(sys.stderr).__module__.startswith("ipykernel")
    terminal = getattr(sys.stderr, "isatty", bool)()
    return (notebook or terminal) and not get_active_backend()[0].nesting_level
