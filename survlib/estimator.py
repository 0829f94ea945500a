"""The estimators' base class, and the one adaptor from any fitted model to a distribution."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags

from survlib import metrics
from survlib.distribution import Distribution, StepDistribution
from survlib.distribution.product_limit import trusted_from
from survlib.outcome import Floats, Outcome, Target, check_target, check_weights
from survlib.refusals import check_row_order

MAX_TIMES, MAX_COLUMNS_SHOWN = 256, 12

Curves = TypeVar("Curves", bound=Distribution)


class Training(NamedTuple):
    """What a model was fitted to."""

    rows: int
    events: int
    columns: list[str]

    def __str__(self) -> str:
        text = f"fitted to {self.rows:,} rows with {self.events:,} events"
        if self.columns:
            names = ", ".join(self.columns[:MAX_COLUMNS_SHOWN])
            more = ", ..." if len(self.columns) > MAX_COLUMNS_SHOWN else ""
            plural = "s" if len(self.columns) > 1 else ""
            text += f", on {len(self.columns):,} column{plural}: {names}{more}"
        return text


class SurvivalEstimator(BaseEstimator, ABC):
    """A model of each subject's event time, with scikit-survival's interface.

    A subclass starts ``fit`` with ``_start_fit``, and ends ``predict_distribution`` with
    ``_finish``.

    Attributes
    ----------
    unique_times_ : ndarray
        Distinct training times, thinned to at most 256.
    risk_times_ : ndarray
        Deciles of the training event times, at which ``predict`` averages survival.
    horizon_ : float
        The end of training follow-up.
    trusted_from_ : float
        With late entry, the time before which too few were under observation; otherwise 0.
    training_ : Training
        The numbers of rows and events, and the columns' names.
    """

    #: Which of "entry", "upper", "cause" and "sample_weight" the model can use.
    supports: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def fit(
        self,
        X: Any,
        y: Target,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from covariates ``X`` and a ``survlib.target``.

        A row whose ``sample_weight`` is 50 is 50 subjects. Rows with one label in ``groups`` are
        one subject, whom a model that holds rows out keeps whole.
        """

    @abstractmethod
    def predict_distribution(self, X: Any) -> Distribution:
        """One distribution of the event time per row."""

    def predict(self, X: Any) -> Floats:
        """Risk, higher for sooner: minus the mean survival at the deciles of the event times."""
        d = self.predict_distribution(X)
        if d.trusted_from:
            d = d.given_survival(d.trusted_from)
        return -d.extrapolated().sf(self.risk_times_).mean(axis=1)

    def score(self, X: Any, y: Target) -> float:
        """Harrell's concordance."""
        return metrics.concordance(y, self.predict(X))

    def predict_survival_function(self, X: Any, return_array: bool = False) -> np.ndarray:
        """Survival at ``unique_times_``, as scikit-survival's step functions.

        With ``return_array``, it is an array with a row a subject and a column a time.
        """
        survival = self.predict_distribution(X).sf(self.unique_times_)
        if return_array:
            return survival
        from survlib.step_function import SurvivalFunction  # scikit-survival is slow to import

        return np.array([SurvivalFunction(self.unique_times_, row) for row in survival])

    def _start_fit(
        self,
        X: Any,
        y: Target,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> tuple[Outcome, Floats]:
        """Validate the training data and set the shared attributes; weights default to one."""
        who = type(self).__name__
        allowed = {part: part in self.supports for part in ("entry", "upper", "cause")}
        outcome = check_target(y, who, **allowed)
        if X is not None and (rows := X.shape[0] if hasattr(X, "shape") else len(X)) != len(y):
            raise ValueError(f"X has {rows} rows, but y has {len(y)}.")
        if groups is not None and np.shape(groups) != (len(y),):
            raise ValueError(f"groups has shape {np.shape(groups)}, but y has {len(y)} rows.")
        check_row_order(sample_weight, "sample_weight", _row_labels(X), "X")
        check_row_order(groups, "groups", _row_labels(X), "X")
        if sample_weight is None:
            weight = np.ones(len(y))
        elif "sample_weight" in self.supports:
            weight = check_weights(sample_weight, len(y))
        else:
            raise ValueError(
                f"{who} cannot use sample weights. SurvivalFlow, Cox and KaplanMeier can. "
                "If they are counts, write the rows out with numpy.repeat."
            )
        observed = outcome.event & (weight > 0)
        if not observed.any():
            raise ValueError(
                f"{who} needs events, but every row is censored or has no weight. "
                "In the event column, 1 means observed and 0 censored."
            )
        end = outcome.time
        if outcome.upper is not None:
            end = np.where(outcome.event, outcome.upper, end)
        times = np.unique(end[weight > 0])
        keep = np.linspace(0, len(times) - 1, min(len(times), MAX_TIMES)).round().astype(int)
        self.unique_times_ = times[keep]
        self.horizon_ = float(times[-1])
        self.risk_times_ = np.quantile(
            end[observed], np.arange(1, 10) / 10, weights=weight[observed], method="inverted_cdf"
        )
        self.trusted_from_ = 0.0
        if outcome.entry is not None:
            self.trusted_from_ = trusted_from(end, outcome.event, outcome.entry, weight)
        self.training_ = Training(len(y), int(observed.sum()), _column_names(X))
        return outcome, weight

    def _prepare_to_be_averaged(self) -> None:
        """Called on a copy that will be one of several, so that an ensemble can shrink."""

    def _is_quicker_together(self, X: pd.DataFrame, y: Target) -> bool:
        """Whether copies for the folds of this table should go to ``_fit_together``."""
        return False

    def _fit_together(self, calls: Iterable[tuple], verbose: bool) -> list[Self]:
        """For each call of a copy and the arguments of its ``fit``, that copy fitted."""
        raise NotImplementedError

    def _finish(self, d: Curves, X: Any) -> Curves:
        """Give new curves the labels of their rows, and the time from which they can be trusted."""
        d.trusted_from = self.trusted_from_
        return _labelled(d, X)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        settings = super().__repr__(N_CHAR_MAX)
        return f"{settings} {self.training_}" if hasattr(self, "training_") else settings

    def _repr_html_(self) -> str:
        """The same words in a notebook, in place of scikit-learn's list of every attribute."""
        return f'<p class="tex2jax_ignore mathjax_ignore">{html.escape(repr(self))}</p>'

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def predict_distribution(model: Any, X: Any) -> Distribution:
    """The distributions that a fitted model gives ``X``.

    The model may be ours or scikit-survival's, or a Pipeline or grid search around either.
    """
    if isinstance(model, FrozenEstimator):
        return predict_distribution(model.estimator, X)
    if hasattr(model, "best_estimator_"):
        return predict_distribution(model.best_estimator_, X)
    if isinstance(model, Pipeline):
        prepared = model[:-1].transform(X) if len(model) > 1 else X
        return _labelled(predict_distribution(model[-1], prepared), X)
    if hasattr(model, "predict_distribution"):
        return _labelled(model.predict_distribution(X), X)
    if not hasattr(model, "predict_survival_function"):
        raise TypeError(
            f"{type(model).__name__} gives no survival curves: it has neither "
            "predict_distribution nor predict_survival_function."
        )
    survival = model.predict_survival_function(X, return_array=True)
    return _labelled(StepDistribution(model.unique_times_, survival), X)


def _row_labels(X: Any) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None


def _column_names(X: Any) -> list[str]:
    if hasattr(X, "columns"):
        return [str(name) for name in getattr(X, "column_names", X.columns)]
    shape: tuple = () if X is None else np.shape(X)
    return [f"x{j}" for j in range(shape[1])] if len(shape) == 2 else []


def _labelled(d: Curves, X: Any) -> Curves:
    if isinstance(X, pd.DataFrame):
        d.index = X.index
    elif isinstance(X, pd.Series) and len(d) == 1 and X.name is not None:
        d.index = [X.name]
    return d
