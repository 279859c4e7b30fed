"""What several commands make of their flags."""

import tomllib
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

from streamlearn.connectors import Spelling
from streamlearn.connectors.table import Mark
from streamlearn.errors import InputError
from streamlearn.events import DEFAULT_MODEL
from streamlearn.models import Models
from streamlearn.registry import from_config
from streamlearn.shell.learner import ExactLearner

_MARKS: dict[str, Mark] = {"point": ".", "comma": ","}


def spelling(args: Namespace) -> Spelling:
    return Spelling(args.encoding, _MARKS.get(args.decimal), args.date_format)


def new_learner(args: Namespace) -> ExactLearner:
    """The learner of `--config`, with `--window` in place of the file's."""
    window = {} if args.window is None else {"window": args.window}
    if args.config is None:
        return from_config(window)
    try:
        return from_config(tomllib.loads(Path(args.config).read_text("utf-8-sig")) | window)
    except OSError as error:
        raise InputError(f"{args.config}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeError, InputError) as error:
        raise InputError(f"{args.config}: {error}") from None


def by_name(saved: ExactLearner | Models) -> Mapping[str, ExactLearner]:
    """The learners of a saved model, be it one or many."""
    return saved if isinstance(saved, Models) else {DEFAULT_MODEL: saved}
