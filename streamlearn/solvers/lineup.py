"""Points in the order of a factor's rows, and the notes that are kept beside them."""

from streamlearn.solvers.gram import to_tiles
from streamlearn.solvers.jit import inlined, inner
from streamlearn.solvers.lanes import TILE, WIDTH, Floats, load, padded, store, zeros


def room_for(n: int) -> int:
    """Return the capacity to give n rows, so that growing costs O(n²) a row on average."""
    return n + n // 8 + 16


def worth_updating(n: int, capacity: int, changes: int) -> bool:
    """Say whether this many changes cost less than a new factor, and the memory is still used."""
    return changes <= 16 + n // 16 and capacity <= 2 * n + 64


def length_for(capacity: int) -> int:
    """Return the length of a row of notes: whole tiles, and one more to shift from."""
    return padded(capacity + 1, TILE) + TILE


def lay_out(points: Floats, capacity: int) -> Floats:
    """Return tiles that begin with these points."""
    tiles = zeros(length_for(capacity) // TILE, points.shape[1], TILE)
    tiles[: padded(len(points), TILE) // TILE] = to_tiles(points)
    return tiles


@inner
def put_point(tiles: Floats, k: int, point: Floats) -> None:
    for j in range(len(point)):
        tiles[k // TILE, j, k % TILE] = point[j]


@inlined
def _shift(values: Floats, start: int, stop: int) -> None:
    """values[start:stop] = values[start + 1 : stop + 1]."""
    if stop - start < WIDTH:
        for i in range(start, stop):
            values[i] = values[i + 1]
        return
    end = load(values, stop + 1 - WIDTH)  # it overlaps the last whole lane
    for i in range(start, stop - WIDTH, WIDTH):
        store(values, i, load(values, i + 1))
    store(values, stop - WIDTH, end)


@inner
def drop_point(tiles: Floats, n: int, k: int) -> None:
    """Close the gap that point k of n leaves."""
    for tile in range(k // TILE, (n - 1) // TILE + 1):
        for j in range(tiles.shape[1]):
            _shift(tiles[tile, j], max(k - tile * TILE, 0), TILE - 1)
            tiles[tile, j, TILE - 1] = tiles[tile + 1, j, 0]


@inner
def drop_notes(notes: Floats, n: int, k: int) -> None:
    """Close the gap that column k of n leaves. Past the last column, the notes stay 0."""
    for note in range(len(notes)):
        _shift(notes[note], k, n)
