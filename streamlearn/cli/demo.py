"""`streamlearn demo`."""

from argparse import Namespace

from streamlearn.cli.outputs import check_destinations
from streamlearn.cli.terminal import say, say_summary
from streamlearn.simulations.report import trial_report
from streamlearn.simulations.scenarios import SCENARIOS, scenario
from streamlearn.simulations.trial import run_trial


def run(args: Namespace) -> bool:
    if args.list:
        for name in SCENARIOS:
            say(f"{name:{max(map(len, SCENARIOS))}}  {scenario(name).story}")
        return True
    drawn = scenario(args.scenario, args.seed)
    check_destinations({"--report": args.report})
    trial = run_trial(drawn, tuned=not args.untuned)
    page = trial_report(trial, f"Demo: {args.scenario}, seed {args.seed}")
    page.save(args.report)
    say_summary(page.summary)
    say()
    say(f"Charts: {args.report}")
    say("More scenarios: streamlearn demo --list")
    return True
