"""Operations on padded vectors. A length `n` is rounded up to whole lanes."""

from streamlearn.solvers.jit import inner
from streamlearn.solvers.lanes import WIDTH, Floats, Ints, highest, load, splat, store, total


@inner
def clear(a: Floats, n: int) -> None:
    for i in range(0, n, WIDTH):
        store(a, i, splat(0.0))


@inner
def dot(a: Floats, b: Floats, n: int) -> float:
    sums = splat(0.0)
    for i in range(0, n, WIDTH):
        sums += load(a, i) * load(b, i)
    return total(sums)


@inner
def add_scaled(out: Floats, weight: float, a: Floats, n: int) -> None:
    for i in range(0, n, WIDTH):
        store(out, i, load(out, i) + weight * load(a, i))


@inner
def add_lines(
    out: Floats, start: int, stop: int, matrix: Floats, lines: Ints, weights: Floats, count: int
) -> None:
    """out[start:stop] += Σ weights[k] · matrix[lines[k], start:stop], over k < count.

    Lines go four at a time, so the weights that follow the last must be 0.
    """
    for k in range(0, count, 4):
        a, b = matrix[lines[k]], matrix[lines[k + 1]]
        c, d = matrix[lines[k + 2]], matrix[lines[k + 3]]
        wa, wb, wc, wd = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for i in range(start, stop, WIDTH):
            change = wa * load(a, i) + wb * load(b, i) + wc * load(c, i) + wd * load(d, i)
            store(out, i, load(out, i) + change)


@inner
def argmax(a: Floats, start: int, stop: int) -> int:
    best, at = a[start], start
    for i in range(start, stop, WIDTH):
        value = highest(load(a, i))
        if value > best:
            best, at = value, i
    while a[at] < best:
        at += 1
    return at
