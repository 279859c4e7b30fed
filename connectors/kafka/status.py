"""How a worker is doing."""

from dataclasses import dataclass, field


@dataclass
class Status:
    """The counts run from the worker's start, so events that it redoes after a crash count."""

    events: int = 0  # messages read, dead letters included
    replies: int = 0
    dead_letters: int = 0
    unknown_ids: int = 0
    models: int = 0
    rate: float = 0.0  # events a second, between the last two checkpoints
    lag: dict[int, int] = field(default_factory=dict)  # offsets behind, for each own partition
    checkpoint_time: float = 0.0  # of the last one, in seconds since 1970
