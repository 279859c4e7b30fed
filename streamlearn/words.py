"""Numbers as people read them, in the terminal and in reports."""


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def magnitude(value: float | None) -> str:
    return "-" if value is None else f"{value:.1e}"
