"""Sums and products of weights that are kept as their logarithms. Minus infinity is a weight of zero."""

from base64 import b64decode, b64encode
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

NEVER = -np.inf
_LEAST = np.finfo(float).min
# A sum that is smaller than this may have lost terms to underflow.
_SAFE = 1e-280


def total(weights: Array, axis: Any = -1, add: Any = np.logaddexp) -> Array:
    """With `np.maximum` to add, this and `mix` find the best world in place of the sum of all."""
    if axis != -1 or weights.shape[-1] > 16:
        summed: Array = (
            add.reduce(np.moveaxis(weights, axis, 0)) if axis is not None else add.reduce(weights.ravel())
        )
        return summed
    summed = weights[..., 0]
    for at in range(1, weights.shape[-1]):  # NumPy is slow to reduce along a short axis
        summed = add(summed, weights[..., at])
    return summed


def scaled(weights: Array) -> tuple[Array, Array]:
    """Weights that add up to one along the last axis, if any is above zero; and what they added up to."""
    sums = total(weights)
    return weights - np.maximum(sums, _LEAST)[..., None], sums


def mix(vectors: Array, matrices: Array, add: Any = np.logaddexp) -> Array:
    """Each vector times its own matrix."""
    mixed: Array = vectors[..., 0, None] + matrices[..., 0, :]
    for at in range(1, vectors.shape[-1]):
        mixed = add(mixed, vectors[..., at, None] + matrices[..., at, :])
    return mixed


class Matrix:
    """Keeps its plain weights, so that BLAS can do each product with it."""

    def __init__(self, weights: Array) -> None:
        self.weights = weights
        # Inferring these types takes mypy most of a minute.
        self._lifts: Array = np.maximum(weights.max(axis=1), _LEAST / 4)
        self._plain: Array = np.exp(weights - self._lifts[:, None])

    def after(self, vectors: Array) -> Array:
        rows = vectors.reshape(-1, len(self.weights))
        lifted = rows + self._lifts
        tops = np.maximum(lifted.max(axis=1, keepdims=True), _LEAST / 2)
        sums = np.exp(lifted - tops) @ self._plain
        product: Array = np.log(np.maximum(sums, _SAFE)) + tops
        if sums.min(initial=1) <= _SAFE:
            possible = rows.max(axis=1) > NEVER
            product[~possible] = NEVER
            row, column = np.nonzero((sums <= _SAFE) & possible[:, None])
            product[row, column] = total(rows[row] + self.weights.T[column])
        return product.reshape(*vectors.shape[:-1], self.weights.shape[1])


def dot(vectors: Array, matrix: Array) -> Array:
    """Many vectors times one matrix, which may be large."""
    return Matrix(matrix).after(vectors)


def packed(array: Array) -> list[Any]:
    """As plain data, to the last bit."""
    return [array.shape, b64encode(array.astype("<f8").tobytes()).decode()]


def unpacked(saved: Any) -> Array:
    return np.frombuffer(b64decode(saved[1]), "<f8").reshape(saved[0]).copy()
