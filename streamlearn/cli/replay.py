"""`streamlearn replay`."""

import os
import sys
import tempfile
from argparse import Namespace
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from streamlearn.cli.inputs import columns, new_learner, spelling
from streamlearn.cli.terminal import count, say, say_json, say_table
from streamlearn.connectors import open_events
from streamlearn.connectors.files import STDIN
from streamlearn.connectors.times import parse_span
from streamlearn.errors import InputError
from streamlearn.events import DEFAULT_MODEL
from streamlearn.models import Models
from streamlearn.simulations.replay import Result, replay


def run(args: Namespace) -> bool:
    if (args.time is None) != (args.delay is None):
        raise InputError("--time and --delay go together")
    delay = None if args.delay is None else parse_span(args.delay)
    if args.save is not None:
        _check_destination(args)
    models = Models(new_learner(args))

    with open_events(args.file, columns(args), spelling(args)) as source:
        skip = args.on_bad_row == "skip"
        result = replay(models, source, delay=delay, skip_bad_rows=skip, progress=True)
    if result.skipped == result.rows:
        raise InputError(f"{source.name}: no {source.unit} could be used")

    # Neither a full disk nor a closed pipe may cost both the model and the figures.
    try:
        if args.save is not None:
            (models[DEFAULT_MODEL] if list(models) == [DEFAULT_MODEL] else models).save(args.save)
    finally:
        if args.json:
            say_json(asdict(result) | _holdings(models))
        else:
            _say_result(result, _holdings(models), source.unit)
    return True


def _check_destination(args: Namespace) -> None:
    """Refuse now what would fail after a long run, or destroy its input."""
    destination = Path(args.save)
    if args.save == STDIN or (destination.exists() and not destination.is_file()):
        raise InputError(f"--save {args.save}: this must be a file")
    for read in filter(None, (args.file, args.config)):
        with suppress(OSError):
            status = os.fstat(sys.stdin.fileno()) if read == STDIN else os.stat(read)
            if os.path.samestat(status, destination.stat()):
                raise InputError(f"--save {args.save} would overwrite the input")
    try:
        tempfile.TemporaryFile(dir=destination.parent).close()
    except OSError as error:
        raise InputError(f"--save {args.save}: cannot write there: {error.strerror}") from None


def _holdings(models: Models) -> dict[str, Any]:
    return {
        "learner": models.template.config["learner"],
        "models": len(models),
        "n_real": sum(model.n_real for model in models.values()),
        "n_prior": sum(model.n_prior for model in models.values()),
        "features": sorted({name for model in models.values() for name in model.features}),
    }


def _say_result(result: Result, held: dict[str, Any], unit: str) -> None:
    notes = {
        "skipped": result.skipped,
        "out of order": result.late,
        "with unknown ids": result.unknown_ids,
    }
    remarks = "".join(f", {n:,} {what}" for what, n in notes.items() if n)
    say(f"{count(result.rows, unit)} in {result.seconds:.1f} s{remarks}")
    say(
        f"{held['learner']}: {count(held['models'], 'model')} holding {held['n_real']:,} real and "
        f"{count(held['n_prior'], 'prior sample')}"
    )
    say(f"Features: {', '.join(held['features']) or 'none'}")
    for kind, scored in (("with", result.with_prior), ("without", result.without_prior)):
        if scored:
            say()
            say_table(
                [(f"{count(scored.rows, 'prediction')} {kind} a prior", "RMSE", "MAE")]
                + [(name, f"{e.rmse:#.4g}", f"{e.mae:#.4g}") for name, e in scored.errors.items()]
            )
    if not (result.with_prior or result.without_prior):
        say("Nothing was scored: no label followed a prediction from a model that held samples.")
