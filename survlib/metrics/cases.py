"""What a score asks of each subject: did the event come by time t, and how likely was that?

A subject to whom it came is a *case*; anyone else is *spared*. With competing causes, only the
cause being scored makes a case, and another cause spares a subject for good.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from survlib.distribution import Distribution
from survlib.outcome import Floats, Outcome


def has_event(outcome: Outcome, cause: Any) -> NDArray[np.bool_]:
    """Which rows were seen to have the event being scored, at any time."""
    return outcome.event if cause is None else outcome.of_cause(cause).event


def chance_spared(d: Distribution, t: ArrayLike, cause: Any) -> Floats:
    """The predicted chance of not being a case by t: survival, or one minus a cause's incidence."""
    if cause is None:
        return d.sf(t)
    if cause not in d.causes:
        return np.ones((len(d), *np.shape(t)))
    return 1 - d.incidence(t, cause)


def for_one_cause(outcome: Outcome, cause: Any) -> Outcome:
    """The time to this cause alone, which is infinite for those who had another."""
    if cause is None:
        return outcome
    event = has_event(outcome, cause)
    return Outcome(np.where(outcome.event & ~event, np.inf, outcome.time), event, outcome.entry)
