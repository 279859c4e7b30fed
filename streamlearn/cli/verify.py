"""`streamlearn verify`."""

from argparse import Namespace
from dataclasses import asdict

from streamlearn.cli.terminal import say, say_json, say_table
from streamlearn.models import by_name
from streamlearn.registry import load
from streamlearn.words import count, magnitude


def run(args: Namespace) -> bool:
    models = by_name(load(args.model))
    checks = {name: model.verify() for name, model in models.items()}
    failed = sum(not check.ok for check in checks.values())
    if args.json:
        say_json({name: asdict(check) for name, check in checks.items()})
        return not failed

    rows = [["model", "samples", "gap to batch", "KKT violation", "duality gap", "condition", ""]]
    for name, check in checks.items():
        figures = (check.max_gap, check.kkt_violation, check.duality_gap, check.condition)
        cells = map(magnitude, figures)
        rows.append([name, f"{models[name].n_samples:,}", *cells, "ok" if check.ok else "FAILED"])
    say_table(rows)
    say()
    for method in dict.fromkeys(check.method for check in checks.values()):
        say(f"Check: {method}")
    total = count(len(checks), "model")
    say(f"FAILED: {failed:,} of {total}" if failed else f"ok: {total}")
    return not failed
