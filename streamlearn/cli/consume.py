"""`streamlearn consume`."""

import gc
import signal
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from streamlearn.cli.inputs import kafka_config, new_learner
from streamlearn.cli.terminal import complain, say
from streamlearn.connectors.kafka import Consumer, Status, serving_metrics
from streamlearn.models import template_of
from streamlearn.registry import load
from streamlearn.words import count

_LIMITS = ("checkpoint_every", "broker_timeout", "max_models", "max_memory")


def run(args: Namespace) -> bool:
    init = None if args.init is None else load(args.init)
    consumer = Consumer(
        new_learner(args, None if init is None else template_of(init)),
        bootstrap=args.bootstrap,
        topic=args.topic,
        group=args.group,
        state=args.state,
        predictions=args.predictions,
        dead_letters=args.dead_letters,
        kafka_config=kafka_config(args),
        init=init,
        reconfigure=args.reconfigure,
        from_oldest=args.from_oldest,
        no_window=args.no_window,
        **{name: limit for name in _LIMITS if (limit := getattr(args, name)) is not None},
    )
    with ExitStack() as stack:
        # Or the collector would go through the imported libraries every few batches.
        gc.freeze()
        stack.callback(gc.unfreeze)
        stack.enter_context(_on_signals(consumer.stop))
        if args.metrics:
            host, port = args.metrics
            stack.enter_context(serving_metrics(consumer, port, host))
        status = consumer.run(until_caught_up=args.until_caught_up, on_status=_show)
    say(f"{count(status.events, 'event')} read, {_holdings(status)}")
    return True


def _show(status: Status) -> None:
    complain(f"{status.rate:,.0f} events/s, {_holdings(status)}")


def _holdings(status: Status) -> str:
    return (
        f"lag {sum(status.lag.values()):,} on {count(len(status.lag), 'partition')}, "
        f"{count(status.models, 'model')}, {count(status.dead_letters, 'dead letter')}"
    )


@contextmanager
def _on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """The first SIGTERM or Ctrl-C asks for a clean stop. A second has its usual effect."""

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        restore()
        stop()

    usual = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    for number in usual:
        signal.signal(number, handle)
    try:
        yield
    finally:
        restore()
