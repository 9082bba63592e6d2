"""A ReLU network with its weights in one flat array: each layer's matrix, then its biases."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from viru.decide.arrays import Singles
from viru.decide.jit import vectorized

# Inputs, two hidden layers and outputs. All are multiples of four.
Widths = tuple[int, int, int, int]


def weight_count(widths: Widths) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))


@vectorized
def _add_product(left: Singles, right: Singles, out: Singles) -> None:
    """out += left @ right. BLAS would start threads, which cost more than they save here."""
    inner, width = right.shape
    for row in range(len(left)):
        for k in range(0, inner - 3, 4):
            at = np.uint64(k)
            a, b, c, d = left[row, k], left[row, k + 1], left[row, k + 2], left[row, k + 3]
            one, two, three = at + np.uint64(1), at + np.uint64(2), at + np.uint64(3)
            for j in range(width):
                out[row, j] += (
                    a * right[at, j] + b * right[one, j] + c * right[two, j] + d * right[three, j]
                )
        for k in range(inner - inner % 4, inner):
            for j in range(width):
                out[row, j] += left[row, k] * right[k, j]


@vectorized
def _layer(weights: Singles, start: int, inputs: Singles, width: int, floor: float) -> Singles:
    biases = start + inputs.shape[1] * width
    out = np.empty((len(inputs), width), np.float32)
    for row in range(len(out)):
        for j in range(width):
            out[row, j] = weights[np.uint64(biases + j)]
    _add_product(inputs, weights[start:biases].reshape(inputs.shape[1], width), out)
    for row in range(len(out)):
        for j in range(width):
            out[row, j] = max(out[row, j], np.float32(floor))
    return out


@vectorized
def forward(weights: Singles, widths: Widths, inputs: Singles) -> tuple[Singles, Singles, Singles]:
    """Return the values of both hidden layers, and the outputs."""
    second = (widths[0] + 1) * widths[1]
    third = second + (widths[1] + 1) * widths[2]
    lower = _layer(weights, 0, inputs, widths[1], 0.0)
    upper = _layer(weights, second, lower, widths[2], 0.0)
    return lower, upper, _layer(weights, third, upper, widths[3], -np.inf)


def product(left: Singles, right: Singles) -> Singles:
    out = np.zeros((len(left), right.shape[1]), np.float32)
    _add_product(np.ascontiguousarray(left), np.ascontiguousarray(right), out)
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
