"""The known laws that a flow starts from."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid


class Latent(ABC):
    """A law of Z on the real line."""

    #: How much wider the logistic law is than this one.
    to_logistic: float

    @abstractmethod
    def sf(self, z: Tensor) -> Tensor:
        """S(z) = P(Z > z)."""

    @abstractmethod
    def log_sf(self, z: Tensor) -> Tensor:
        """log S(z), accurate far into the tail."""

    @abstractmethod
    def log_hazard(self, z: Tensor) -> Tensor:
        """The log of the density over S."""

    @abstractmethod
    def isf(self, level: Tensor) -> Tensor:
        """The z at which S is at this level."""


class Normal(Latent):
    """The paper's latent."""

    to_logistic = 1.7

    def sf(self, z: Tensor) -> Tensor:
        return torch.special.erfc(z / math.sqrt(2)) / 2

    def log_sf(self, z: Tensor) -> Tensor:
        return torch.special.log_ndtr(-z)

    def log_hazard(self, z: Tensor) -> Tensor:
        log_density = -(z * z + math.log(2 * math.pi)) / 2
        return log_density - self.log_sf(z)

    def isf(self, level: Tensor) -> Tensor:
        return -torch.special.ndtri(level)


class Logistic(Latent):
    """z is the log-odds of the event, so a shift in z multiplies the odds at every time."""

    to_logistic = 1.0

    def sf(self, z: Tensor) -> Tensor:
        return torch.sigmoid(-z)

    def log_sf(self, z: Tensor) -> Tensor:
        return logsigmoid(-z)

    def log_hazard(self, z: Tensor) -> Tensor:
        return logsigmoid(z)

    def isf(self, level: Tensor) -> Tensor:
        return -torch.logit(level)


LATENTS = {"logistic": Logistic(), "normal": Normal()}
