"""Linear algebra on sixteen small matrices at once. No lane's result depends on another's."""

import numpy as np

from dynbg_batch.models.dtm.matrices import Block, Matrix, split
from dynbg_batch.models.jit import helper
from dynbg_batch.models.lanes import Vector, any_lane, bits_of_float, float_with_bits, splat, sqrt, where

SET, ADD, SUBTRACT = 0.0, 1.0, -1.0
"""What `multiply` does with its product."""

TINY = 1e-20  # far below any real value, and far enough above the denormals, which some CPUs are slow on

_ROUNDING = 2.0**-24
_ARBITRARY = np.sin(np.arange(1.0, 1025.0) ** 2).astype(np.float32)


@helper
def log(value: Vector) -> Vector:
    """The natural logarithm of positive values, to within 1e-5."""
    exponent = (bits_of_float(value) / 2**23 + 1.5 * 2**23) - 1.5 * 2**23  # adding this much rounds to a whole number
    near_one = value / float_with_bits(exponent * 2**23)
    ratio = (near_one - 1) / (near_one + 1)
    square = ratio * ratio
    return (exponent - 127) * np.log(2) + ratio * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


@helper
def multiply(a: Matrix, b: Matrix, out: Matrix, mode: float) -> None:
    """Each element is summed in the same order wherever it lies, so results do not depend on the batch."""
    rows, columns = out.shape
    sign = splat(mode)
    # Three by two sums fill AVX2's registers. Blocks at an edge repeat a row or column.
    for i in range(0, rows, 3):
        j, k = min(i + 1, rows - 1), min(i + 2, rows - 1)
        for u in range(0, columns, 2):
            v = min(u + 1, columns - 1)
            iu = iv = ju = jv = ku = kv = splat(0)
            for t in range(a.shape[1]):
                left, right, top, middle, bottom = b[t, u], b[t, v], a[i, t], a[j, t], a[k, t]
                iu, ju, ku = iu + top * left, ju + middle * left, ku + bottom * left
                iv, jv, kv = iv + top * right, jv + middle * right, kv + bottom * right
            if mode != SET:
                iu, ju, ku = out[i, u] + sign * iu, out[j, u] + sign * ju, out[k, u] + sign * ku
                iv, jv, kv = out[i, v] + sign * iv, out[j, v] + sign * jv, out[k, v] + sign * kv
            out[i, u], out[j, u], out[k, u], out[i, v], out[j, v], out[k, v] = iu, ju, ku, iv, jv, kv


@helper
def scale(source: Matrix, factor: Vector, out: Matrix) -> None:
    """Write `factor * source` to the top left of `out`, and zeros to the rest."""
    rows, columns = source.shape
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            value = factor * source[i, j] if i < rows and j < columns else splat(0)
            out[i, j] = where(abs(value) > TINY, value, 0)


@helper
def inverse_cholesky(matrix: Matrix, ridge: Vector, out: Matrix) -> Vector:
    """The triangular W with W (matrix + ridge I) W' = I. Returns the logarithm of that sum's determinant.

    The matrix is positive semidefinite, but for rounding. Its lower triangle is read, and overwritten.
    """
    log_determinant = splat(0)
    for i in range(len(matrix)):
        pivot = matrix[i, i]
        for j in range(i):
            value = matrix[i, j]
            for k in range(j):
                value -= matrix[i, k] * matrix[j, k]
            value *= out[j, j]
            matrix[i, j] = value
            pivot -= value * value
        pivot = where(pivot > 0, pivot, 0) + ridge
        log_determinant += log(pivot)
        reciprocal = 1 / sqrt(pivot)
        for j in range(len(matrix)):
            value = splat(i == j)
            for k in range(j, i):
                value -= matrix[i, k] * out[k, j]
            out[i, j] = value * reciprocal
    return log_determinant


@helper
def orthonormalize(rows: Matrix) -> None:
    """Gram-Schmidt. A row that adds no direction to those above it gets an arbitrary one."""
    count, length = rows.shape
    for i in range(count):
        pending = splat(0) == 0
        for attempt in range(6):
            removed = splat(0)
            for j in range(i + 1):
                even = odd = splat(0)
                for k in range(0, length - 1, 2):
                    even += rows[i, k] * rows[j, k]
                    odd += rows[i, k + 1] * rows[j, k + 1]
                overlap = even + odd
                if length % 2:
                    overlap += rows[i, length - 1] * rows[j, length - 1]
                if j < i:
                    overlap = where(pending, overlap, 0)
                    removed += overlap * overlap
                    for k in range(length):
                        rows[i, k] -= overlap * rows[j, k]
            left = overlap
            lost = pending & (left < 1e-12 * removed + TINY)
            factor = where(pending, 1 / sqrt(left), 1)
            for k in range(length):
                rows[i, k] = where(lost, _ARBITRARY[(67 * i + 331 * attempt + k) & 1023], rows[i, k] * factor)
            pending = lost | pending & (left < 0.01 * removed)  # rounding has spoiled what is left of such a row
            if not any_lane(pending):
                break


@helper
def leading_eigenvectors(matrix: Matrix, out: Matrix, work: Block) -> None:
    """Fill the rows of `out` from a positive semidefinite matrix, largest eigenvalue first.

    Householder reflections, bisection and inverse iteration take the same steps whatever the values, as lanes need.
    """
    count, size = out.shape
    (reflections, lines), _ = split(work, ((size, size), (6, size)))
    diagonal, beside, line, pivots, eigenvalues, above = lines[0], lines[1], lines[2], lines[3], lines[4], lines[5]
    trace = splat(TINY)
    for i in range(size):
        trace += matrix[i, i]
    scale(matrix, 1 / trace, reflections)

    # Reflect to a tridiagonal matrix. Each row is replaced by the v of its reflection, I - v v'.
    for j in range(size):
        v, first = reflections[j], j + 1
        squares = splat(0)
        for i in range(first, size):
            squares += v[i] * v[i]
        head = v[first] if first < size else splat(0)
        norm = where(head < 0, -sqrt(squares), sqrt(squares))
        factor = where(squares > TINY, 1 / sqrt(squares + head * norm), 0)
        diagonal[j], beside[j] = v[j], -norm
        for i in range(first, size):
            v[i], line[i] = factor * (head + norm if i == first else v[i]), splat(0)
        quadratic = splat(0)
        for i in range(first, size):
            along, total = v[i], line[i] + reflections[i, i] * v[i]
            for k in range(i + 1, size):
                total += reflections[i, k] * v[k]
                line[k] += reflections[i, k] * along
            line[i] = total
            quadratic += total * along
        for i in range(size - 1, j, -1):
            along, image = v[i], line[i] - 0.5 * quadratic * v[i]
            line[i] = image
            for k in range(i, size):
                reflections[i, k] = reflections[i, k] - along * line[k] - image * v[k]

    # Bisect: as many eigenvalues lie above a shift as the shifted matrix has positive pivots.
    for i in range(count):
        eigenvalues[i] = splat(0.5)
    step = 0.25
    while step > _ROUNDING / 2:
        for j in range(size):
            coupling = beside[j - 1] * beside[j - 1] + TINY if j else splat(0)
            for i in range(count):
                pivots[i] = diagonal[j] - eigenvalues[i] - (coupling / pivots[i] if j else coupling)
                above[i] = (above[i] if j else coupling) + where(pivots[i] < 0, 0, 1)
        for i in range(count):
            eigenvalues[i] += where(above[i] > i, step, -step)
        step /= 2

    # Solving with the matrix less an eigenvalue magnifies that eigenvalue's vector.
    for repeat in range(2):
        for i in range(count):
            multiplier = coupling = solved = splat(0)
            for j in range(size):
                pivot = diagonal[j] - eigenvalues[i] - multiplier * coupling
                reciprocal = 1 / where(abs(pivot) < _ROUNDING, _ROUNDING, pivot)
                given = out[i, j] if repeat else splat(_ARBITRARY[(67 * i + j) & 1023])
                solved = _ROUNDING * given - multiplier * solved
                coupling = beside[j]
                multiplier = coupling * reciprocal
                out[i, j], line[j] = solved * reciprocal, multiplier
            for j in range(size - 2, -1, -1):
                out[i, j] -= line[j] * out[i, j + 1]
        orthonormalize(out)

    for j in range(size - 2, -1, -1):
        for i in range(count):
            total = splat(0)
            for k in range(j + 1, size):
                total += reflections[j, k] * out[i, k]
            for k in range(j + 1, size):
                out[i, k] -= total * reflections[j, k]
