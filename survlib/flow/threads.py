"""Who may use the cores: one pool at a time, since a waiting pool spins and slows the others."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)  # finding the pools takes milliseconds


def one_blas_thread() -> AbstractContextManager:
    """Hold NumPy to one thread."""
    return _thread_pools().limit(limits=1, user_api="blas")


def for_each(job: Callable[[Any], None], chunks: Iterable[Any]) -> None:
    """Do the job for every chunk, without gradients, on as many threads as torch may use."""
    chunks, job = list(chunks), torch.no_grad()(job)
    threads = min(torch.get_num_threads(), len(chunks))
    with one_blas_thread():
        if threads < 2:
            for chunk in chunks:
                job(chunk)
            return
        with ThreadPoolExecutor(threads, initializer=_work_alone) as pool:
            list(pool.map(job, chunks))


def _work_alone() -> None:
    """Keep torch from starting a team of its own in this thread; other threads are not affected."""
    torch.get_num_threads()  # torch sets a new thread's limit on first use, so let it do that first
    _thread_pools().select(user_api="openmp").limit(limits=1)
