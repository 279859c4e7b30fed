"""How common each kind of bias is, and how large. See "Accuracy" in docs/tuning.md."""

from typing import Any, NamedTuple


class Kind(NamedTuple):
    size: float  # its usual spread, as a share of the truth's
    main: float  # its odds of being the main shape
    lesser: float  # of being a lesser one
    term: float = 0.0  # of being a term that the prior leaves out


class Shape(NamedTuple):
    kernel: Any
    kind: str
    share: float = 1.0  # of its kind's odds


# No main shape's odds are under 0.04, so that a kind which no task had can still be found.
KINDS = {
    "line": Kind(2.4, 0, 0, 1),
    "plane": Kind(2.0, 1.4, 0.06),
    "quadratic": Kind(0.66, 0.04, 0.014),
    "quadratic in two": Kind(0.9, 2.2, 0.22),
    "degree 2": Kind(0.3, 0.15, 0.21),
    "degree 3": Kind(0.6, 0.15, 0.022),
    "degree 4": Kind(1.3, 0.15, 0.012),
    "bent line": Kind(0.65, 0.58, 0.093),
    "curve in one": Kind(0.47, 0.04, 0.023),
    "curve mostly in one": Kind(0.34, 0.04, 0.096),
    "curve in all": Kind(0.2, 0.6, 0.044),
    "curve in the relevant": Kind(0.35, 0.04, 0.048),
    "prior's kernel": Kind(0.19, 0.049, 0.029),
    "likeliest kernel": Kind(0.17, 0.38, 0.073),
    "products": Kind(1.9, 0.17, 0.024),
    "evened products": Kind(1.8, 0.3, 0.6),
    "effects": Kind(2.3, 1.4, 11.0),
    "shifted": Kind(0.45, 0.072, 0.041),
    "stretched": Kind(0.25, 0.32, 0.028),
    "blurred": Kind(0.088, 0.18, 0.035),
    "bent output": Kind(0.51, 0.04, 0.016),
    "sloping factor": Kind(0.4, 0.15, 0.71),
    "curving factor": Kind(3.0, 0.04, 0.019),
    "curvature": Kind(1.2, 0.11, 4.3),
    "growing factor": Kind(0.32, 0.081, 11.0),
    "growing square": Kind(0.49, 0.04, 0.28),
}
