"""SurvivalFlow: the conditional flow as a scikit-learn estimator."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from threading import Lock
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from tqdm import tqdm

from survlib.covariates import as_frame
from survlib.distribution import row_chunks
from survlib.estimator import SurvivalEstimator
from survlib.flow.additions import DefaultRecipe
from survlib.flow.additions.kaplan_meier_clock import first_inspection
from survlib.flow.distribution import FlowDistribution
from survlib.flow.field import STEPS
from survlib.flow.model import ConditionalFlow
from survlib.flow.optimiser import Optimiser
from survlib.flow.paper import PaperRecipe
from survlib.flow.sample import Sample
from survlib.flow.settings import check_settings
from survlib.flow.threads import for_each, one_blas_thread
from survlib.flow.together import is_small, joined
from survlib.flow.training import Job, endless_batches, train_to_the_end, train_until_stalled
from survlib.outcome import Target

MEMBERS, MEMBERS_IF_AVERAGED = 5, 3
#: A fit borrows torch's generator and NumPy's thread limit, which all threads share.
_ONE_FIT = Lock()


class SurvivalFlow(SurvivalEstimator):
    """Individual survival curves from an ensemble of conditional normalizing flows.

    Each member maps a latent law to time through dz/ds = sum_k pi_k(x) sigma_k(s) g_k(z), and
    stops early on its own held-out fifth. The prediction is their mixture. Censoring and entry must
    be independent of the event time given the covariates. Beyond a covariate's training range,
    curves stay as at its edge.

    Parameters
    ----------
    hierarchy : None, "shared", "discrete" or "continuous"
        The paper's ways to stage the flow. The last two have three stages of growing size.
    engine : "fused" or "torchdiffeq"
        The solver: a compiled kernel, or the paper's adaptive solver with adjoint gradients.
    members
        Flows in the ensemble. By default five, or three where ``IndividualCPS`` will average five
        such ensembles.
    hidden
        Widths of the hidden layers of pi.
    n_bases
        K, the number of bases; the middle stage's where there are three.
    bases : "splines" or "networks"
        What sigma and g are. The paper's SELU networks need the torchdiffeq engine.
    basis_hidden
        With network bases, the hidden widths of sigma and of g.
    latent : "logistic" or "normal"
    encoder
        A torch module from a batch of X, of any shape, to features for pi. Each member trains
        its own copy, and X reaches it unscaled.
    plain
        Leave out what we add to the paper: the Kaplan–Meier clock, steps at ties, shifts and
        scale, the linear start and fallback, bends and ramps, penalties, and the clipping and
        ranking of covariates.
    shared_until, conditional_weight
        The shared hierarchy's t_x and lambda.
    stage_weight
        In the discrete hierarchy, the weight of a loss after each earlier stage.
    solver_steps
        The fused engine's steps, a multiple of 6. A fitted torchdiffeq flow predicts with at
        least twice as many fourth-order steps.
    tolerance
        The adaptive solver's relative and absolute tolerance, in training.
    batch_size, learning_rate, max_steps
        AdamW's settings. Above 10,000 subjects the rate is lowered.
    early_stopping
        If False, hold no rows out, and take all ``max_steps`` steps.
    device
        Where to train; other than "cpu" needs the torchdiffeq engine. Prediction is on the CPU.
    verbose
        Show a progress bar, with the held-out likelihood, on standard error.
    random_state
        Seeds the held-out rows, the initial weights and the batches.

    Attributes
    ----------
    n_steps_ : int
        Training steps taken.
    flow_ : ConditionalFlow
        The fitted torch module.

    Examples
    --------
    >>> from survlib import target
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 2))
    >>> y = target(np.exp(X[:, 0]) * rng.weibull(2, 300), np.ones(300))
    >>> d = SurvivalFlow(random_state=0).fit(X, y).predict_distribution([[-1, 0], [1, 0]])
    >>> bool(d.median()[0] < 1 < d.median()[1])
    True
    """

    supports = ("entry", "upper", "sample_weight")

    def __init__(
        self,
        hierarchy: str | None = None,
        engine: str = "fused",
        *,
        members: int | None = None,
        hidden: tuple[int, ...] = (32, 32),
        n_bases: int = 8,
        bases: str = "splines",
        basis_hidden: tuple[tuple[int, ...], tuple[int, ...]] = ((4, 4), (12, 12)),
        latent: str = "logistic",
        encoder: nn.Module | None = None,
        plain: bool = False,
        shared_until: float = 0.5,
        conditional_weight: float = 1.0,
        stage_weight: float = 0.0,
        solver_steps: int = STEPS,
        tolerance: float = 1e-3,
        batch_size: int = 256,
        learning_rate: float = 0.01,
        max_steps: int = 5000,
        early_stopping: bool = True,
        device: str = "cpu",
        verbose: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.hierarchy = hierarchy
        self.engine = engine
        self.members = members
        self.hidden = hidden
        self.n_bases = n_bases
        self.bases = bases
        self.basis_hidden = basis_hidden
        self.latent = latent
        self.encoder = encoder
        self.plain = plain
        self.shared_until = shared_until
        self.conditional_weight = conditional_weight
        self.stage_weight = stage_weight
        self.solver_steps = solver_steps
        self.tolerance = tolerance
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.max_steps = max_steps
        self.early_stopping = early_stopping
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    @property
    def ensemble_size(self) -> int:
        """``members``, or its default."""
        return MEMBERS if self.members is None else self.members

    def _prepare_to_be_averaged(self) -> None:
        if self.members is None:
            self.members = MEMBERS_IF_AVERAGED

    def fit(
        self,
        X: Any,
        y: Target,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Maximise the likelihood of ``y``, which may have entry times and intervals.

        Whole-number weights are counts: a row of weight 50 is 50 subjects, and one of weight zero
        is left out. Of other weights, only the ratios matter. Rows with one label in ``groups``
        are one subject, whatever their weights, who is held out whole.
        """
        job = self._prepare(X, y, sample_weight, groups)
        return self._keep(job.flow, self._train(job, self.verbose))

    def predict_distribution(self, X: Any) -> FlowDistribution:
        """One distribution per row of ``X``."""
        check_is_fitted(self, "flow_")
        x = self._inputs(X, np.float64)
        members, width = self.flow_.network.members, self.flow_.network.outputs
        conditions = torch.empty(members, len(x), width, dtype=torch.float64)

        def fill(rows: slice) -> None:
            conditions[:, rows] = self.flow_.conditions(x[rows].expand(members, *x[rows].shape))

        for_each(fill, row_chunks(len(x), 1, cells=512))
        time_scale = self.clock_, self.rounding_, self.first_inspection_, self.horizon_
        return self._finish(FlowDistribution(self.flow_, conditions, *time_scale), X)

    # The three stages of a fit

    def _prepare(
        self, X: Any, y: Target, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> Job:
        check_settings(self)
        outcome, weight = self._start_fit(X, y, sample_weight, groups)
        if not (kept := weight > 0).all():
            X = as_frame(X).loc[kept] if self.encoder is None else np.asarray(X)[kept]
            groups = None if groups is None else np.asarray(groups)[kept]
            return self._prepare(X, y[kept], weight[kept], groups)

        sample = Sample(outcome, weight, groups)
        recipe = PaperRecipe(self, sample) if self.plain else DefaultRecipe(self, sample)
        if self.encoder is None:
            self.covariates_ = recipe.covariates(X, weight)
        self.clock_, self.rounding_ = recipe.clock, recipe.rounding.visible(recipe.clock)
        self.first_inspection_ = first_inspection(outcome)

        rng, device = np.random.default_rng(self.random_state), torch.device(self.device)
        with _private_torch(device, rng):
            x = self._inputs(X, np.float32)
            if self.early_stopping:
                own, held = sample.split(self.ensemble_size, rng)
            else:
                own = held = sample.all_rows(self.ensemble_size, rng)
            flow = recipe.flow(x, own).to(device)
        x, own, held = x.to(device), own.to(device), held.to(device)
        rows, fallback = recipe.observations.to(device), recipe.fallback(flow)
        return Job(flow, fallback, x, rows, own, held, recipe.penalty(), sample.size, rng)

    def _train(self, job: Job, verbose: bool) -> int:
        """Train the job's flow in place, and return the number of steps."""
        train = train_until_stalled if self.early_stopping else train_to_the_end
        batches = islice(endless_batches(job.own, self.batch_size, job.rng), self.max_steps)
        total = None if self.early_stopping else self.max_steps
        with (
            _private_torch(torch.device(self.device), job.rng),
            tqdm(batches, "SurvivalFlow", total, disable=not verbose, unit=" steps") as bar,
        ):
            optimiser = Optimiser(job.flow, self.learning_rate, job.penalty, job.subjects)
            train(optimiser, job, bar)
        return optimiser.steps

    def _keep(self, flow: ConditionalFlow, steps: int) -> Self:
        # In double precision, rounding can neither make survival rise nor tie it to the batch.
        self.flow_, self.n_steps_ = flow.cpu().double().eval().requires_grad_(False), steps
        return self

    # Several fits at once, for cross-fitting

    def _is_quicker_together(self, X: pd.DataFrame, y: Target) -> bool:
        usual = type(self) is SurvivalFlow and self.engine == "fused" and self.encoder is None
        return usual and is_small(X.size, y["event"].sum())

    def _fit_together(self, calls: Iterable[tuple], verbose: bool) -> list[Self]:
        prepared = [(model, model._prepare(*arguments)) for model, *arguments in calls]
        with joined([job for _, job in prepared]) as whole:
            steps = self._train(whole, verbose or self.verbose)
        return [model._keep(job.flow, steps) for model, job in prepared]

    def _inputs(self, X: Any, dtype: type) -> Tensor:
        values = self.covariates_.transform(X) if self.encoder is None else np.asarray(X)
        if values.dtype.kind not in "biuf":
            raise ValueError(f"With an encoder, X must be numeric, but has dtype {values.dtype}.")
        if self.encoder is not None and not np.isfinite(values).all():
            row, *place = np.argwhere(~np.isfinite(values))[0].tolist()
            raise ValueError(f"With an encoder, X must be finite, but row {row} is not at {place}.")
        # Whole numbers may be an encoder's tokens.
        return torch.from_numpy(values.astype(int if values.dtype.kind in "iu" else dtype, "C"))


@contextmanager
def _private_torch(device: torch.device, rng: np.random.Generator) -> Iterator[None]:
    """Seed torch from ``rng`` and turn gradients on, and put everything back afterwards."""
    seed = int(rng.integers(2**63))
    gpus = [] if device.type == "cpu" else [device]
    with _ONE_FIT, torch.random.fork_rng(gpus, device_type=device.type):
        if gpus:
            torch.manual_seed(seed)
        else:
            torch.default_generator.manual_seed(seed)
        with torch.enable_grad(), one_blas_thread():
            yield
