"""Run one notebook with papermill, into a staging folder that becomes the result on success."""

import ast
import asyncio
import copy
import logging
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
import papermill
from ipykernel.kernelspec import make_ipkernel_cmd
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from survlib.datasets.published import packaged

ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")}

# Papermill would also log a kernel that we stop as having died. NotebookFailed says what happened.
logging.getLogger("papermill").addHandler(logging.NullHandler())


class NotebookFailed(Exception):
    """A cell failed or was interrupted. The message names the notebook and the cell.

    Attributes
    ----------
    reason : str
        The error's own message.
    traceback : str
        The kernel's traceback, empty if there is none.
    notebook : NotebookNode
        The notebook as far as it ran.
    """

    def __init__(self, where: str, reason: str, traceback: str, notebook: NotebookNode) -> None:
        super().__init__(f"{where}: {reason}")
        self.reason, self.traceback, self.notebook = reason, traceback, notebook


def notebooks() -> dict[str, Path]:
    """Every notebook by its two-digit number, in order."""
    return {
        path.name[:2]: path for path in sorted(packaged("notebooks").glob("[0-9][0-9]_*.ipynb"))
    }


def read(path: Path) -> NotebookNode:
    """Load a notebook."""
    return nbformat.read(path, as_version=4)


def tagged(cell: NotebookNode, tag: str) -> bool:
    """Whether a cell carries a tag."""
    return tag in cell.metadata.get("tags", [])


def defaults(notebook: NotebookNode) -> dict[str, Any]:
    """The literals assigned in the ``parameters`` cell, which are the full-size experiment."""
    (cell,) = (cell for cell in notebook.cells if tagged(cell, "parameters"))
    lines: list[Any] = ast.parse(cell.source).body
    return {line.targets[0].id: ast.literal_eval(line.value) for line in lines}


def quick_parameters(notebook: NotebookNode) -> dict[str, Any]:
    """The parameters that shrink a notebook to its quick size."""
    return dict(notebook.metadata.survlib.quick)


@contextmanager
def staging_folder(destination: Path) -> Iterator[Path]:
    """A scratch folder inside ``destination``, so that publishing it only renames files."""
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=destination) as folder:
        yield Path(folder).resolve()


def staged_files(staging: Path) -> list[str]:
    """What a notebook wrote, as paths within its staging folder."""
    return sorted(f.relative_to(staging).as_posix() for f in staging.rglob("*") if f.is_file())


def publish(staging: Path, destination: Path) -> None:
    """Move every staged file into ``destination``, over any file of the same name."""
    for name in staged_files(staging):
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staging / name, destination / name)


@contextmanager
def stoppable_threads(count: int) -> Iterator[tuple[ThreadPoolExecutor, threading.Event]]:
    """A pool to run notebooks in, and the ``stop`` to give them, which Ctrl-C sets.

    Ctrl-C does not reach the threads themselves, so it cannot cut their publishing short.
    """
    stop = threading.Event()
    with ThreadPoolExecutor(count) as pool:
        try:
            yield pool, stop
        except KeyboardInterrupt:
            pass
        finally:
            stop.set()


def run_notebook(
    path: Path,
    staging: Path,
    parameters: Mapping[str, Any],
    *,
    one_thread: bool = False,
    on_cell: Callable[[], object] = lambda: None,
    stop: threading.Event | None = None,
) -> NotebookNode:
    """Run a notebook in a fresh kernel of this interpreter, with ``out`` set to ``staging``.

    Parameters
    ----------
    parameters
        Values for the ``parameters`` cell: None, text, numbers, booleans, lists and dicts.
    one_thread
        Hold the kernel's numerical libraries to one thread.
    on_cell
        Called as each code cell starts.
    stop
        Set it from another thread to end the run.

    Returns
    -------
    NotebookNode
        The notebook with fresh outputs and no timestamps. A cell after ``parameters`` records
        the values that were changed, other than ``out`` and ``strict``.

    Raises
    ------
    NotebookFailed
        If a cell raises, the kernel dies, or the run is interrupted.
    """
    notebook = read(path)
    if unknown := set(parameters) - set(defaults(notebook)):
        raise ValueError(f"{path.stem} has no parameter {', '.join(sorted(unknown))}.")
    stop = stop or threading.Event()
    ran: list[NotebookNode] = []

    def started(cell: NotebookNode, cell_index: int) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        if not tagged(cell, "injected-parameters"):
            ran.append(cell)
            on_cell()

    try:
        papermill.execute_notebook(
            copy.deepcopy(notebook),
            None,
            {**parameters, "out": str(staging)},
            kernel_name="python3",
            language="python",
            progress_bar=False,
            start_timeout=300,
            kernel_manager_class=_kernel_manager(one_thread, stop),
            # Jupyter interrupts a kernel to shut it down, which the kernel would log as an error.
            extra_arguments=["--InteractiveShellApp.ignore_cwd=True", "--log-level=CRITICAL"],
            coalesce_streams=True,
            on_cell_execute=started,
        )
    except papermill.PapermillExecutionError as error:
        reason = f"{error.ename}: {error.evalue}"
        traceback = re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(error.traceback))
    except DeadKernelError:
        reason = "interrupted" if stop.is_set() else "the kernel died, perhaps for lack of memory"
        traceback = ""
    except KeyboardInterrupt:
        reason, traceback = "interrupted", ""
    else:
        return _with_outputs(notebook, ran, parameters)
    cell = f"code cell {len(ran)} ({ran[-1].source.splitlines()[0]})" if ran else "at start-up"
    partial = _with_outputs(notebook, ran, parameters)
    raise NotebookFailed(f"{path.stem}, {cell}", reason, traceback, partial)


def _kernel_manager(one_thread: bool, stop: threading.Event) -> type:
    variables = {
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "PYTHONSAFEPATH": "1",  # no file in the working folder can shadow a worker's imports
        **(ONE_THREAD if one_thread else {}),
    }

    class Manager(AsyncKernelManager):
        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            # With no folder to search, "python3" is this interpreter, whatever is installed.
            self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
            # The usual ipykernel_launcher drops the working folder even if PYTHONPATH names it.
            self.kernel_spec.argv = make_ipkernel_cmd("ipykernel")  # type: ignore[union-attr]
            self.transport_encryption = "auto"
            await super().start_kernel(**options, env={**os.environ, **variables})
            threading.Thread(target=self.kill_when_stopped, daemon=True).start()

        def kill_when_stopped(self) -> None:
            while self.has_kernel:
                if stop.wait(0.2) and self.provisioner:
                    return asyncio.run(self.provisioner.kill())

    return Manager


def _with_outputs(
    notebook: NotebookNode, ran: list[NotebookNode], parameters: Mapping[str, Any]
) -> NotebookNode:
    """Copy only the outputs into the source notebook, so that its diff shows only results."""
    code = [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]
    for cell in code:
        cell.outputs, cell.execution_count = [], None
    for count, (cell, executed) in enumerate(zip(code, ran, strict=False), start=1):
        cell.outputs, cell.execution_count = executed.outputs, count
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    if changed := [f"{k} = {v!r}" for k, v in parameters.items() if k not in ("out", "strict")]:
        after = next(i for i, cell in enumerate(notebook.cells) if tagged(cell, "parameters"))
        record = nbformat.v4.new_code_cell("\n".join(changed), id="injected-parameters")
        record.metadata.tags = ["injected-parameters"]
        notebook.cells.insert(after + 1, record)
    return notebook
