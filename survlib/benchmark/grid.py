"""Score a grid of models and splits in parallel, keeping each cell as it finishes."""

import hashlib
import io
import pickle
import platform
import sys
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from survlib.benchmark.protocol import score

#: Libraries whose versions can change a score: import name, and name of the distribution.
LIBRARIES = {
    **{name: name for name in ("numpy", "scipy", "pandas", "numba", "torch", "torchdiffeq")},
    **{name: name for name in ("lifelines", "pycox", "torchtuples", "hazardous", "lightgbm")},
    **{"sklearn": "scikit-learn", "sksurv": "scikit-survival"},
}


def _fingerprint() -> str:
    package = Path(__file__).parents[1]
    sources = [path.read_text(encoding="utf-8") for path in sorted(package.rglob("*.py"))]
    versions = [[d.version for d in metadata.distributions(name=n)][:1] for n in LIBRARIES.values()]
    return hashlib.sha256(repr((sources, versions)).encode()).hexdigest()


# Taken on import, so that it describes the code in memory and not a later edit.
CODE = _fingerprint()

# Some peers seed global generators, and processor time is per process.
_ONE_AT_A_TIME = threading.Lock()


def run_grid(
    cells: Mapping[Any, tuple],
    cache: str | Path = "",
    jobs: int = 1,
    scheduler: str = "",
    scorer: Callable[..., dict[str, float]] | None = None,
) -> pd.DataFrame:
    """``scorer(*cell)`` for every cell, each on one thread, as a frame indexed by the keys.

    Parameters
    ----------
    cells
        From a label to ``(model, split)`` or ``(model, split, law)``.
    cache
        A folder for finished cells, so that an interrupted run resumes. A cell is reused only
        for the same rows, settings, survlib source, library versions and machine. One that
        involves any other code, such as a model of your own, is always computed afresh.
    jobs
        Local processes.
    scheduler
        The address of a Dask scheduler to run on instead. Its workers need the same survlib and
        libraries, but neither the data nor the cache.
    scorer
        From a cell to its scores; by default ``score``.
    """
    memory = joblib.Memory(Path(cache).expanduser() if cache else None, verbose=0)
    kept = memory.cache(_kept, ignore=["scores"])
    keys = {
        label: joblib.hash((CODE, platform.node(), scorer, cell))
        for label, cell in cells.items()
        if cache and _is_known_code((scorer, cell))
    }
    done = {label: kept(key) for label, key in keys.items() if kept.check_call_in_cache(key)}
    tasks = [
        joblib.delayed(_run)(k, cell, CODE, scorer) for k, cell in cells.items() if k not in done
    ]
    with _workers(jobs, scheduler):
        for label, scores in joblib.Parallel(batch_size=1, return_as="generator_unordered")(tasks):
            done[label] = scores
            if label in keys:
                kept(keys[label], scores)
    return pd.DataFrame([done[label] for label in cells], index=pd.Index(list(cells)))


def _kept(key: str, scores: dict[str, float] | None = None) -> dict[str, float] | None:
    """Memoised on ``key`` alone, this stores a worker's scores here, so workers need no cache."""
    return scores


def _run(
    label: Hashable, cell: tuple, code: str, scorer: Callable | None = None
) -> tuple[Hashable, dict[str, float]]:
    if code != CODE:
        raise RuntimeError(
            "A worker has other survlib source or library versions than this process. "
            "Install the same everywhere, and restart after editing survlib."
        )
    with _ONE_AT_A_TIME, threadpool_limits(1):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return label, (scorer or score)(*cell)
        except Exception as error:
            error.add_note(f"This happened in the cell {label}.")
            raise
        finally:
            torch.set_num_threads(threads)


@contextmanager
def _workers(jobs: int, scheduler: str) -> Iterator[None]:
    if scheduler:
        from distributed import Client

        with Client(scheduler, timeout=10), joblib.parallel_config("dask", n_jobs=-1):
            yield
    else:
        with joblib.parallel_config(n_jobs=jobs):
            yield


class _KnownCode(pickle.Pickler):
    """Refuses any class or function that the fingerprint does not cover."""

    def reducer_override(self, obj: Any) -> Any:
        package = (getattr(obj, "__module__", None) or "builtins").partition(".")[0]
        if package not in {"survlib", "pyarrow", *LIBRARIES, *sys.stdlib_module_names}:
            raise pickle.PicklingError(package)
        return NotImplemented


def _is_known_code(cell: tuple) -> bool:
    try:
        _KnownCode(io.BytesIO()).dump(cell)
    except pickle.PicklingError:
        return False
    return True
