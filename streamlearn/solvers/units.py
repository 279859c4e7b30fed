"""The centres and the scale that solvers take off the targets."""

from typing import NamedTuple


class Units(NamedTuple):
    """Where the targets lie. The result does not depend on it, but its rounding error does."""

    scale: float
    centre: float
    bias_centre: float

    def suit(self, wanted: Units) -> bool:
        drift = abs(self.centre - wanted.centre) + abs(self.bias_centre - wanted.bias_centre)
        return wanted.scale / 16 <= self.scale <= 2 * wanted.scale and drift <= 64 * wanted.scale
