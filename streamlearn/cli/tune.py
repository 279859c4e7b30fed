"""`streamlearn tune`."""

import sys
from argparse import Namespace
from typing import Any

import tomli_w

from streamlearn.cli.replaying import replay_file
from streamlearn.simulations.tuning import tune_fullest


def run(args: Namespace) -> bool:
    result, _ = replay_file(args, scored=False)
    config = tune_fullest(result.model).config
    # TOML is UTF-8 whatever the terminal's encoding.
    sys.stdout.buffer.write(tomli_w.dumps(_given(config)).encode())
    return True


def _given(config: dict[str, Any]) -> dict[str, Any]:
    """TOML has no None; an argument that is left out takes its default."""
    return {
        name: _given(value) if isinstance(value, dict) else value
        for name, value in config.items()
        if value is not None
    }
