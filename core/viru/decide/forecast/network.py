"""A ReLU network with its weights in one flat array: each layer's matrix, then its biases."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from viru.decide.arrays import Ints, Singles
from viru.decide.forecast.lanes import add_product, borrowing, load, store
from viru.decide.jit import inlined, vectorized

# Inputs, two hidden layers and outputs. All are multiples of four.
Widths = tuple[int, int, int, int]


def weight_count(widths: Widths) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))


@inlined
def _add_columns(
    start: Singles, left: Singles, used: Ints, right: Singles, out: Singles, column: int, lanes: int
) -> int:
    """Do so many columns at a time while they last, and return the first that is left."""
    while column + lanes <= len(out):
        sums = load(start, column, lanes)
        for i in range(len(used)):
            k = used[i]
            sums = add_product(sums, load(right, k * len(out) + column, lanes), left[np.uint64(k)])
        store(out, column, sums)
        column += lanes
    return column


@borrowing
def _add_product(start: Singles, left: Singles, right: Singles, out: Singles, room: Ints) -> None:
    """out = start + left @ right, for one row. BLAS would start threads, which cost more.

    Most hidden units are zero, and are passed over. Terms are added one by one in their order, so
    a sum does not depend on how it is split.
    """
    count = 0
    for k in range(len(left)):
        room[np.uint64(count)] = k
        count += left[k] != 0
    used = room[:count]
    column = _add_columns(start, left, used, right, out, 0, 64)
    column = _add_columns(start, left, used, right, out, column, 32)
    column = _add_columns(start, left, used, right, out, column, 16)
    _add_columns(start, left, used, right, out, column, 4)


@borrowing
def _add_products(
    start: Singles, left: Singles, skipped: int, right: Singles, out: Singles, room: Ints
) -> None:
    """The same for each row, without its first `skipped` terms."""
    for row in range(len(left)):
        _add_product(start, left[row, skipped:], right[skipped:], out[row], room)


@vectorized
def _layer(weights: Singles, inputs: Singles, shared: int, width: int, floor: float) -> Singles:
    """`weights` begins with this layer's."""
    biases = inputs.shape[1] * width
    matrix, start = weights[:biases].reshape(inputs.shape[1], width), weights[biases:]
    out, room = np.empty((len(inputs), width), np.float32), np.empty(len(matrix), np.int64)
    if shared and len(inputs):
        start = np.empty(width, np.float32)
        _add_product(weights[biases:], inputs[0, :shared], matrix, start, room)
    _add_products(start, inputs, shared, matrix, out, room)
    values = out.reshape(out.size)
    for i in range(len(values)):
        values[i] = max(values[i], np.float32(floor))
    return out


@vectorized
def forward(
    weights: Singles, widths: Widths, inputs: Singles, shared: int = 0
) -> tuple[Singles, Singles, Singles]:
    """Return the values of both hidden layers, and the outputs.

    The first `shared` inputs are the same in every row, which saves work and changes no result.
    """
    second = (widths[0] + 1) * widths[1]
    third = second + (widths[1] + 1) * widths[2]
    none = int(np.int64(0))  # a plain 0 would have the layer compiled once more
    lower = _layer(weights, inputs, none + shared, widths[1], 0.0)
    upper = _layer(weights[second:], lower, none, widths[2], 0.0)
    return lower, upper, _layer(weights[third:], upper, none, widths[3], -np.inf)


def product(left: Singles, right: Singles) -> Singles:
    out = np.empty((len(left), right.shape[1]), np.float32)
    zeros, room = np.zeros(right.shape[1], np.float32), np.empty(len(right), np.int64)
    _add_products(zeros, np.ascontiguousarray(left), 0, np.ascontiguousarray(right), out, room)
    return out


def layers(weights: Singles, widths: Widths) -> list[tuple[Singles, Singles]]:
    """Return views of each layer's matrix and biases."""
    views, start = [], 0
    for inputs, outputs in pairwise(widths):
        both = weights[start : start + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
        views.append((both[:-1], both[-1]))
        start += both.size
    return views


def backward(
    weights: Singles,
    widths: Widths,
    values: tuple[Singles, ...],
    slopes: Singles,
    multiply: Callable[[Singles, Singles], Singles] = product,
) -> Singles:
    """Return the gradient of the weights, from each layer's input and the outputs' gradient."""
    parts: list[Singles] = []
    for (matrix, _), inputs in zip(layers(weights, widths)[::-1], values[::-1], strict=True):
        parts[:0] = multiply(inputs.T, slopes).ravel(), slopes.sum(axis=0)
        if inputs is not values[0]:
            slopes = multiply(slopes, matrix.T) * (inputs > 0)
    return np.concatenate(parts)
