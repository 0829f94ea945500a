"""Run calls in several processes, which end with this one."""

import os
import time
from collections.abc import Callable, Iterable
from threading import Thread
from typing import Any

from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm


def in_parallel(
    function: Callable,
    calls: Iterable[tuple],
    n_jobs: int | None,
    progress: str | None = None,
    total: int | None = None,
) -> list[Any]:
    """``function`` of each tuple of arguments, holding only those of the running calls.

    Given ``progress``, a bar with that title counts the calls up to ``total``.
    """
    pool = Parallel(
        n_jobs,
        pre_dispatch="n_jobs",
        batch_size=1,
        return_as="generator",
        max_nbytes=None,  # or joblib would copy the user's rows to files
        initializer=_end_with_parent,
    )
    results = pool(delayed(function)(*arguments) for arguments in calls)
    return list(tqdm(results, progress, total, leave=False) if progress else results)


def _end_with_parent() -> None:
    """An orphaned worker would wait for ever to hand over its result."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    Thread(target=watch, args=[os.getppid()], daemon=True).start()
