"""`streamlearn tune`."""

import re
from argparse import Namespace
from typing import Any

import tomli_w

from streamlearn.cli.replaying import learner_for, replay_file
from streamlearn.cli.terminal import write
from streamlearn.simulations.tuning import check_tunable, tune_fullest

# A list of numbers goes on one line, as a series has hundreds.
_NUMBERS = re.compile(r"\[\n((?: +[-+.\de]+,\n)+) *\]")


def run(args: Namespace) -> bool:
    learner = learner_for(args)
    check_tunable(learner)
    result, _ = replay_file(args, learner, scored=False)
    config = tune_fullest(result.model).config
    toml = tomli_w.dumps(_given(config))
    toml = _NUMBERS.sub(lambda found: f"[{' '.join(found[1].split())[:-1]}]", toml)
    # A feature's name is a quoted key there, in which any character may be spelt out.
    write("".join(c if c.isprintable() or c == "\n" else f"\\U{ord(c):08x}" for c in toml))
    return True


def _given(config: dict[str, Any]) -> dict[str, Any]:
    """TOML has no None; an argument that is left out takes its default."""
    return {
        name: _given(value) if isinstance(value, dict) else value
        for name, value in config.items()
        if value is not None
    }
