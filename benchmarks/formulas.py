"""Truths with their biased priors, as functions of points in the unit cube.

Most are the multi-fidelity literature's test functions, as collected by van Rijn and Schmitt (MF2,
Journal of Open Source Software, 2020), by Surjanovic and Bingham, and by Mainini and others
(Analytical benchmark problems for multifidelity optimization methods, 2022).
"""

import numpy as np

from streamlearn.solvers.lanes import Floats

Pair = tuple[Floats, Floats]  # the truth and the prior


def _within(low: Floats, high: Floats, unit: tuple[Floats, ...]) -> Floats:
    return (low + (high - low) * np.transpose(unit)).T


def forrester(x: Floats) -> Pair:
    truth = (6 * x - 2) ** 2 * np.sin(12 * x - 4)
    return truth, truth / 2 + 10 * (x - 0.5) - 5


def currin(a: Floats, b: Floats) -> Pair:
    def truth(a: Floats, b: Floats) -> Floats:
        ratio = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
        return (1 - np.exp(-0.5 / np.maximum(b, 1e-9))) * ratio

    corners = [truth(a + i, b + j) for i in (-0.05, 0.05) for j in (-0.05, 0.05)]
    return truth(a, b), np.mean(corners, axis=0)


def park(a: Floats, b: Floats, c: Floats, d: Floats) -> Pair:
    truth = a / 2 * (np.sqrt(1 + (b + c**2) * d / a**2) - 1) + (a + 3 * d) * np.exp(1 + np.sin(c))
    return truth, (1 + np.sin(a) / 10) * truth - 2 * a + b**2 + c**2 + 0.5


def borehole(*unit: Floats) -> Pair:
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    rw, r, Tu, Hu, Tl, Hl, L, Kw = _within(low, high, unit)
    losses = 2 * L * Tu / (np.log(r / rw) * rw**2 * Kw) + Tu / Tl
    flow = Tu * (Hu - Hl) / np.log(r / rw)
    return 2 * np.pi * flow / (1 + losses), 5 * flow / (1.5 + losses)


def branin(u: Floats, v: Floats) -> Pair:
    def formula(curve: float, wave: float) -> Floats:
        a, b = 15 * u - 5, 15 * v
        return (b - curve * a**2 + 5 / np.pi * a - 6) ** 2 + wave * np.cos(a) + 10

    return formula(5.1 / (4 * np.pi**2), 10 - 10 / (8 * np.pi)), formula(0.09, 5.0)


def friedman(*x: Floats) -> Pair:
    known = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3]
    return known + 5 * x[4], known


def _depths(sharpness: Floats, wells: Floats, X: Floats) -> Floats:
    return (sharpness * (X[:, None] - wells / 1e4) ** 2).sum(axis=2)


def hartmann(*x: Floats) -> Pair:
    """The prior has the four wells' depths wrong."""
    sharpness = np.array([[3, 10, 30], [0.1, 10, 35]] * 2)
    wells = np.array(
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    )
    shapes = np.exp(-_depths(sharpness, wells, np.transpose(x)))
    return -shapes @ [1, 1.2, 3, 3.2], -shapes @ [1.02, 1.18, 2.8, 3.4]


def camel(u: Floats, v: Floats) -> Pair:
    def truth(a: Floats, b: Floats) -> Floats:
        return 4 * a**2 - 2.1 * a**4 + a**6 / 3 + a * b - 4 * b**2 + 4 * b**4

    a, b = 4 * u - 2, 4 * v - 2
    return truth(a, b), truth(0.7 * a, 0.7 * b) + a * b - 15


def wing(*unit: Floats) -> Pair:
    """The prior has the area's exponent wrong, and leaves out the paint."""
    low = np.array([150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025])
    high = np.array([200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08])
    area, fuel, aspect, sweep, q, taper, depth, load, gross, paint = _within(low, high, unit)
    cos = np.cos(np.radians(sweep))
    shape = (aspect / cos**2) ** 0.6 * taper**0.04 * (100 * depth / cos) ** -0.3
    rest = 0.036 * fuel**0.0035 * q**0.006 * shape * (load * gross) ** 0.49
    return area**0.758 * rest + area * paint, area**0.8 * rest + 1


def bohachevsky(u: Floats, v: Floats) -> Pair:
    def truth(a: Floats, b: Floats) -> Floats:
        return a**2 + 2 * b**2 - 0.3 * np.cos(3 * np.pi * a) - 0.4 * np.cos(4 * np.pi * b) + 0.7

    a, b = 10 * u - 5, 10 * v - 5
    return truth(a, b), truth(0.7 * a, b) + a * b - 12


def booth(u: Floats, v: Floats) -> Pair:
    def truth(a: Floats, b: Floats) -> Floats:
        return (a + 2 * b - 7) ** 2 + (2 * a + b - 5) ** 2

    a, b = 20 * u - 10, 20 * v - 10
    return truth(a, b), truth(0.4 * a, b) + 1.7 * a * b - a + 2 * b


def himmelblau(u: Floats, v: Floats) -> Pair:
    def truth(a: Floats, b: Floats) -> Floats:
        return (a**2 + b - 11) ** 2 + (b**2 + a - 7) ** 2

    a, b = 8 * u - 4, 8 * v - 4
    return truth(a, b), truth(0.5 * a, 0.8 * b) + b**3 - (a + 1) ** 2


def park_b(a: Floats, b: Floats, c: Floats, d: Floats) -> Pair:
    truth = 2 / 3 * np.exp(a + b) - d * np.sin(c) + c
    return truth, 1.2 * truth - 1


def hartmann_6(*unit: Floats) -> Pair:
    """The prior has the wells' depths wrong, and a polynomial in place of the exponential."""
    sharpness = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    wells = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    far = _depths(np.array(sharpness), np.array(wells), 0.1 + 0.9 * np.transpose(unit))
    rough = np.exp(-4) * (1 + (4 - far) / 9) ** 9
    truth, prior = np.exp(-far) @ [1, 1.2, 3, 3.2], rough @ [0.5, 0.5, 2, 4]
    return -(2.58 + truth) / 1.94, -(2.58 + prior) / 1.94


def circuit(*unit: Floats) -> Pair:
    """A push-pull amplifier's midpoint voltage. The prior has a transistor of infinite gain."""
    low, high = np.array([50, 25, 0.5, 1.2, 0.25, 50]), np.array([150, 70, 3, 2.5, 1.2, 300])
    b1, b2, feedback, c1, c2, gain = _within(low, high, unit)
    base, load = 12 * b2 / (b1 + b2) + 0.74, gain * (c2 + 9)
    truth = (load * (base + 0.74 * feedback / c1) + 11.35 * feedback) / (load + feedback)
    return truth, base + 0.74 * feedback / c1


def piston(*unit: Floats) -> Pair:
    """A piston's cycle time. The prior leaves out the piston's weight and the gas's cooling."""
    low = np.array([30, 0.005, 0.002, 1000, 90_000, 290, 340])
    high = np.array([60, 0.02, 0.01, 5000, 110_000, 296, 360])
    mass, area, volume, spring, pressure, ambient, filling = _within(low, high, unit)

    def cycle(weight: Floats, gas: Floats) -> Floats:
        force = pressure * area + weight - spring * volume / area
        room = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * gas) - force)
        return 2 * np.pi * np.sqrt(mass / (spring + area**2 * gas / room**2))

    gas = pressure * volume
    return cycle(19.62 * mass, gas * ambient / filling), cycle(0 * mass, gas)


def paciorek(u: Floats, v: Floats) -> Pair:
    phase = 1 / ((0.3 + 0.7 * u) * (0.3 + 0.7 * v))
    return np.sin(phase), np.sin(phase) - 2.25 * np.cos(phase)


def rastrigin(*unit: Floats) -> Pair:
    """It is shifted and rotated, and the prior has a resolution error."""
    cos, sin = np.cos(0.2), np.sin(0.2)
    x = np.array([[cos, -sin], [sin, cos]]) @ (0.3 * np.array(unit) - 0.2)
    truth = (x**2 + 1 - np.cos(10 * np.pi * x)).sum(axis=0)
    return truth, truth + (np.cos(np.pi * (5 * x + 1.25)) ** 2).sum(axis=0) / 2


def heterogeneous(x: Floats) -> Pair:
    truth = np.sin(30 * (x - 0.9) ** 4) * np.cos(2 * (x - 0.9)) + (x - 0.9) / 2
    return truth, (truth - 1 + x) / (1 + x / 4)


def springs(u: Floats, v: Floats) -> Pair:
    """Where one of two coupled masses is after 6 s, by 600 Runge-Kutta steps and by 10."""
    outer, middle = 1 + 3 * u, 1 + 3 * v
    frequencies = np.sqrt([outer, outer + 2 * middle])

    def position(steps: int) -> Floats:
        step = np.polyval([1 / 24, 1 / 6, 1 / 2, 1, 1], 6j * frequencies / steps)
        return (step**steps).real.mean(axis=0)

    return position(600), position(10)


def pipe(*unit: Floats) -> Pair:
    """Pressure lost a metre, by Haaland's law. The prior is Blasius's law for smooth pipes."""
    low, high = np.array([1, 0.05, 1e-5, 5e-7]), np.array([3, 0.15, 3e-4, 1.5e-6])
    speed, bore, roughness, viscosity = _within(low, high, unit)
    reynolds, head = speed * bore / viscosity, 500 * speed**2 / bore
    friction = (1.8 * np.log10((roughness / bore / 3.7) ** 1.11 + 6.9 / reynolds)) ** -2
    return friction * head, 0.316 * reynolds**-0.25 * head


def fin(*unit: Floats) -> Pair:
    """The heat that a pin gives off. In the prior it is infinitely long."""
    low, high = np.array([0.05, 0.003, 50, 20, 30]), np.array([0.2, 0.01, 200, 100, 80])
    length, width, conductivity, transfer, excess = _within(low, high, unit)
    decay = np.sqrt(4 * transfer / (conductivity * width))
    endless = np.pi * width**2 / 4 * conductivity * decay * excess
    return endless * np.tanh(decay * (length + width / 4)), endless


def transistor(*unit: Floats) -> Pair:
    """A saturated MOSFET's current. The prior is the square law, with the threshold 0.1 V off."""
    gate, drain, width = _within(np.array([1, 2.5, 5]), np.array([3, 5, 20]), unit)
    truth = width * (gate - 0.7) ** 2 * (1 + 0.05 * drain) / (1 + 0.15 * (gate - 0.7))
    return truth, width * (gate - 0.6) ** 2


def column(*unit: Floats) -> Pair:
    """A short column's margin against yielding. The prior has the load in place of the moment."""
    load, moment, strength = _within(np.array([300, 1200, 80]), np.array([700, 2800, 300]), unit)
    rest = 1 - (load / (75 * strength)) ** 2
    return rest - 4 * moment / (1125 * strength), rest - 4 * load / (1125 * strength)


def crystal(x: Floats) -> Pair:
    """A solid's heat capacity, by Debye's model and by Einstein's."""

    def mode(ratio: Floats) -> Floats:
        return (ratio / 2 / np.sinh(ratio / 2)) ** 2

    cold, share = 1 / (0.05 + 0.75 * x), (np.arange(200) + 0.5) / 200
    return (3 * share**2 * mode(np.outer(cold, share))).mean(axis=1), mode(cold)


def waves(u: Floats, v: Floats) -> Pair:
    """The speed of waves on water. In the prior it is deep."""
    number, depth = 2 * np.pi / (10 + 90 * u), 3 + 27 * v
    return np.sqrt(9.81 / number * np.tanh(number * depth)), np.sqrt(9.81 / number)


def exchanger(*unit: Floats) -> Pair:
    """The warming in a counterflow heat exchanger. In the prior, the flows are parallel."""
    size, ratio, gap = _within(np.array([0.3, 0.1, 20]), np.array([3, 0.9, 60]), unit)
    against, along = np.exp(-size * (1 - ratio)), np.exp(-size * (1 + ratio))
    return gap * (1 - against) / (1 - ratio * against), gap * (1 - along) / (1 + ratio)


def epidemic(*unit: Floats) -> Pair:
    """The share who have been infected after 30 days, by 600 Euler steps and by 10."""
    spread, recovery, first = _within(np.array([0.2, 0.05, 1e-3]), np.array([0.5, 0.2, 0.01]), unit)

    def infected(steps: int) -> Floats:
        well, ill, days = 1 - first, first, 30 / steps
        for _ in range(steps):
            new = days * spread * well * ill
            well, ill = well - new, ill + new - days * recovery * ill
        return 1 - well

    return infected(600), infected(10)


def settling(*unit: Floats) -> Pair:
    """A grain's speed as it sinks, with Schiller and Naumann's drag. The prior has Stokes's."""
    low, high = np.array([5e-5, 1500, 990, 7e-4]), np.array([3e-4, 3000, 1030, 1.5e-3])
    width, grain, fluid, viscosity = _within(low, high, unit)
    speed = stokes = 9.81 * (grain - fluid) * width**2 / (18 * viscosity)
    for _ in range(50):
        speed = stokes / (1 + 0.15 * (fluid * speed * width / viscosity) ** 0.687)
    return speed, stokes


def rocket(*unit: Floats) -> Pair:
    """The speed at burnout. The prior takes the mass at its mean, and leaves out gravity."""
    low, high = np.array([2000, 100, 50, 100, 30]), np.array([3200, 200, 150, 800, 90])
    exhaust, hull, payload, fuel, time = _within(low, high, unit)
    share = fuel / (hull + payload)
    return exhaust * np.log1p(share) - 9.81 * time, exhaust * share / (1 + share / 2)
