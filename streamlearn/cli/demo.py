"""`streamlearn demo`."""

from argparse import Namespace

from streamlearn.cli.terminal import magnitude, say, say_table
from streamlearn.errors import InputError
from streamlearn.simulations.scenarios import SCENARIOS
from streamlearn.simulations.trial import run_trial


def run(args: Namespace) -> bool:
    if args.scenario not in SCENARIOS:
        raise InputError(f"no scenario {args.scenario!r}; choose from: {', '.join(SCENARIOS)}")
    scenario = SCENARIOS[args.scenario](args.seed)
    trial = run_trial(scenario)

    say(f"{scenario.story}.")
    say(
        f"Learnt one by one: {trial.n_prior} runs of a biased simulator, "
        f"then {trial.n_real} noisy measurements."
    )
    say()
    say_table(
        [(f"On {len(scenario.truth):,} new points", "RMSE")]
        + [(name, f"{rmse:.3f}") for name, rmse in trial.rmse.items()]
    )
    say()
    say_table(
        [
            ("Largest relative gap to a batch fit", magnitude(trial.gap)),
            ("Learning one measurement", f"{trial.update_seconds * 1e3:.2f} ms"),
            ("Fitting the batch twin from scratch", f"{trial.refit_seconds * 1e3:.2f} ms"),
        ]
    )
    return True
