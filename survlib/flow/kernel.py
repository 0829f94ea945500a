"""Heun's method through cubic splines, and its exact gradient, compiled by numba.

Each row brings one spline per step, already multiplied by the step length, so a step is

    v = spline(z),   w = spline(z + v),   z <- z + (v + w) / 2,

and its derivative is (1 + (1 + a)(1 + b)) / 2, for the spline's slopes a and b at those two places.
That is the derivative of the map we really compute, so the density integrates to one however few
the steps. It is positive while the slopes stay below sqrt(2).

Points go through in blocks, in short loops that either look up coefficients or do arithmetic, never
both: the compiler can then do the arithmetic for several points in one instruction.
"""

from typing import Any

import numpy as np
import torch
from numba import njit, uint64
from numpy import ndarray
from torch import Tensor

RANGE = 6.0  # the splines cover [-RANGE, RANGE] and are constant outside
CELLS = 25  # cubic pieces
WIDTH = CELLS + 3  # coefficients in a spline
PER_UNIT = CELLS / (2 * RANGE)
_BLOCK = 256  # points whose working values stay in the processor's cache together
_VALUE, _SLOPE, _BEND, _FRACTION = range(4)
_OPTIONS: dict = {"nogil": True, "fastmath": {"contract", "arcp"}, "error_model": "numpy"}
_compiled, _inlined = njit(cache=True, **_OPTIONS), njit(inline="always", **_OPTIONS)


@_inlined
def _evaluate(
    c: ndarray, starts: ndarray, z: ndarray, at: ndarray, four: ndarray, out: ndarray, slopes: bool
) -> None:
    """Write each point's value and fraction of the way through its cell into ``out``.

    With ``slopes``, its slope and bend too. ``at`` notes where its four coefficients begin, and
    ``four`` is room to line them up.
    """
    for i in range(len(starts)):
        x = z[i] * PER_UNIT + CELLS / 2
        x = x if x > 0 else 0.0  # unlike max, this keeps even a NaN inside the array
        x = x if x < CELLS - 1e-9 else CELLS - 1e-9
        at[i], out[_FRACTION, i] = starts[i] + np.int32(x), x - np.floor(x)
    for i in range(len(starts)):
        four[4 * i], four[4 * i + 1], four[4 * i + 2], four[4 * i + 3] = _four_from(c, at[i])
    if slopes:
        for i in range(len(starts)):
            out[_VALUE, i], out[_SLOPE, i], out[_BEND, i] = _cubic(four, i, out[_FRACTION, i])
    else:  # the compiler leaves out the arithmetic that is not used
        for i in range(len(starts)):
            out[_VALUE, i], _, _ = _cubic(four, i, out[_FRACTION, i])


@_inlined
def _cubic(four: ndarray, i: int, f: float) -> tuple[float, float, float]:
    """Point i's value, slope and bend, at the fraction f of the way through its cell."""
    c0, c1, c2, c3 = _four_from(four, 4 * i)
    first, second, third = (c2 - c0) / 2, c0 - 2 * c1 + c2, c3 - c0 + 3 * (c1 - c2)
    value = c1 + second / 6 + f * (first + f / 2 * (second + f / 3 * third))
    slope = (first + f * (second + f / 2 * third)) * PER_UNIT
    return value, slope, (second + f * third) * PER_UNIT**2


@_inlined
def _four_from(c: ndarray, first: int) -> tuple[float, float, float, float]:
    """Four neighbours, which the processor fetches at once if it knows no index is negative."""
    k = uint64(first)
    return c[k], c[k + uint64(1)], c[k + uint64(2)], c[k + uint64(3)]


@_inlined
def _share_out(d_c: ndarray, at: ndarray, four: ndarray, out: ndarray) -> None:
    """``_evaluate`` backwards: from the gradients of value and slope to the coefficients'."""
    for i in range(len(at)):
        d_value, d_slope, f = out[_VALUE, i], out[_SLOPE, i] * PER_UNIT, out[_FRACTION, i]
        first, second = (d_value * f + d_slope) / 2, d_value * (1 / 6 + f * f / 2) + d_slope * f
        third = f * f * (d_value * f / 6 + d_slope / 2)
        four[4 * i], four[4 * i + 1] = second - first - third, d_value - 2 * second + 3 * third
        four[4 * i + 2], four[4 * i + 3] = first + second - 3 * third, third
    for i in range(len(at)):
        shares = _four_from(four, 4 * i)
        for k in range(4):
            d_c[uint64(at[i]) + uint64(k)] += shares[k]


@_compiled
def _walk(
    c: ndarray, starts: ndarray, z: ndarray, slope: ndarray, steps: int, at: ndarray, trail: ndarray
) -> None:
    """Move one block of points through every step, leaving a trail for the way back.

    A trail with room for one step is written over at each. An empty ``slope`` is not worked out.
    """
    ahead, four = np.empty(len(z)), np.empty(4 * len(z), c.dtype)
    for step in range(steps):
        slot = step % len(trail)
        splines, v, w = c[step * WIDTH :], trail[slot, 0], trail[slot, 1]
        _evaluate(splines, starts, z, at[slot, 0], four, v, len(slope) > 0)
        for i in range(len(z)):
            ahead[i] = z[i] + v[_VALUE, i]
        _evaluate(splines, starts, ahead, at[slot, 1], four, w, len(slope) > 0)
        for i in range(len(z)):
            z[i] += (v[_VALUE, i] + w[_VALUE, i]) / 2
        for i in range(len(slope)):
            slope[i] *= (1 + (1 + v[_SLOPE, i]) * (1 + w[_SLOPE, i])) / 2


@_compiled
def _forward(c: ndarray, starts: ndarray, z: ndarray, slope: ndarray, steps: int) -> None:
    """Move ``z`` in place, and multiply ``slope`` by the map's derivative."""
    at, trail = np.empty((1, 2, _BLOCK), np.uint32), np.empty((1, 2, 4, _BLOCK))
    for first in range(0, len(z), _BLOCK):
        block = slice(first, first + _BLOCK)
        _walk(c, starts[block], z[block], slope[block], steps, at, trail)


@_compiled
def _backward(
    c: ndarray, starts: ndarray, z: ndarray, steps: int, d_end: ndarray, d_log_slope: ndarray
) -> ndarray:
    """Carry the gradient ``d_end`` back to the start in place, and return the coefficients'."""
    d_c, slope, four = np.zeros_like(c), np.ones(_BLOCK), np.empty(4 * _BLOCK, c.dtype)
    at, trail = np.empty((steps, 2, _BLOCK), np.uint32), np.empty((steps, 2, 4, _BLOCK))
    for first in range(0, len(z), _BLOCK):
        block = slice(first, first + _BLOCK)
        d_z, d_log = d_end[block], d_log_slope[block]
        _walk(c, starts[block], z[block], slope[: len(d_z)], steps, at, trail)
        for step in range(steps - 1, -1, -1):
            v, w = trail[step, 0], trail[step, 1]
            for i in range(len(d_z)):
                a, b = v[_SLOPE, i], w[_SLOPE, i]
                share = d_log[i] / (1 + (1 + a) * (1 + b))
                d_a, d_b, d_w = share * (1 + b), share * (1 + a), d_z[i] / 2
                d_ahead = d_w * b + d_b * w[_BEND, i]
                d_v = d_w + d_ahead
                d_z[i] += d_ahead + d_v * a + d_a * v[_BEND, i]
                v[_VALUE, i], v[_SLOPE, i], w[_VALUE, i], w[_SLOPE, i] = d_v, d_a, d_w, d_b
            _share_out(d_c[step * WIDTH :], at[step, 0, : len(d_z)], four, v)
            _share_out(d_c[step * WIDTH :], at[step, 1, : len(d_z)], four, w)
    return d_c


class Heun(torch.autograd.Function):
    """``Heun.apply(pi, sigma, g, u, h)`` gives where u ends, and the log of the map's derivative.

    After the members' axis, ``pi`` has shape (rows, bases), ``sigma`` (steps, bases), ``g``
    (bases, WIDTH) and ``u`` (rows, points); ``h`` is the step length.
    """

    @staticmethod
    def forward(ctx: Any, pi: Tensor, sigma: Tensor, g: Tensor, u: Tensor, h: float) -> Any:
        weights, timing, shapes, points = pi.numpy(), h * sigma.numpy().mT, g.numpy(), u.numpy()
        table, c, starts = _splines(weights, timing, shapes, points)
        z, slope = _working(points), np.ones(points.size)
        _forward(c.ravel(), starts, z, slope, timing.shape[-1])
        ctx.saved = weights, timing, shapes, points, h, table, c, starts
        return _tensor(z, points), _tensor(np.log(slope), points)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        weights, timing, shapes, points, h, table, c, starts = ctx.saved
        d_z, d_log_slope = (_working(gradient.numpy()) for gradient in gradients)
        d_c = _backward(c.ravel(), starts, _working(points), timing.shape[-1], d_z, d_log_slope)
        d_c = d_c.reshape(c.shape)
        d_table = (weights.mT @ d_c).reshape(*timing.shape, WIDTH)
        d_pi = (table @ d_c.mT).mT
        d_sigma = h * (d_table @ shapes[..., None])[..., 0].mT
        d_g = (timing[:, :, None] @ d_table)[:, :, 0]
        return *map(torch.from_numpy, (d_pi, d_sigma, d_g)), _tensor(d_z, points), None


def heun_ends(pi: Tensor, sigma: Tensor, g: Tensor, u: Tensor, h: float) -> Tensor:
    """Only where u ends, without gradients: all that a survival curve needs."""
    points = u.numpy()
    _, c, starts = _splines(pi.numpy(), h * sigma.numpy().mT, g.numpy(), points)
    z = _working(points)
    _forward(c.ravel(), starts, z, np.empty(0), sigma.shape[1])
    return _tensor(z, points)


def _splines(
    weights: ndarray, timing: ndarray, shapes: ndarray, points: ndarray
) -> tuple[ndarray, ndarray, ndarray]:
    """Each basis's splines for every step, each row's, and where each point's row starts."""
    # The field factorises, so every row's splines for every step are one product away.
    table = (timing[..., None] * shapes[:, :, None]).reshape(*shapes.shape[:2], -1)
    c = weights @ table
    return table, c, np.arange(0, c.size, c.shape[-1], dtype=np.int32).repeat(points.shape[-1])


def _working(values: ndarray) -> ndarray:
    return values.astype(np.float64, order="C").ravel()


def _tensor(values: ndarray, like: ndarray) -> Tensor:
    return torch.from_numpy(values.astype(like.dtype, copy=False).reshape(like.shape))
