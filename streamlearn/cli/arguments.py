"""The commands and their flags."""

import argparse
import csv
from typing import NoReturn

from streamlearn.words import printable


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)}; see {self.prog} --help\n")


def parser() -> argparse.ArgumentParser:
    root = _Parser(
        prog="streamlearn",
        description="Exact online learning: add and forget samples, and equal the batch fit.",
    )
    commands = root.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    _demo(command("demo", "show what a biased simulator adds to a few measurements"))
    _replay(command("replay", "predict each row of a file, then learn it, and print the errors"))
    _tune(command("tune", "choose settings for a file's rows, and print them as model.toml"))
    _predict(command("predict", "write a file's rows as CSV, with a column `prediction`"))

    verify = command("verify", "check that a saved model equals its batch fit")
    inspect = command("inspect", "describe a saved model")
    for saved in (verify, inspect):
        _model(saved)
        _json(saved)

    _produce(command("produce", "send a file's rows or events to a Kafka topic"))
    _consume(command("consume", "learn from a Kafka topic, with checkpoints"))
    return root


def _demo(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("scenario", metavar="SCENARIO", nargs="?", default="pump", help="default: pump")
    add("--list", action="store_true", help="describe the scenarios")
    add("--seed", type=_natural, default=0, metavar="N", help="draw other samples")
    add("--untuned", action="store_true", help="keep the automatic settings")
    add(
        "--report",
        default="streamlearn-report.html",
        metavar="FILE.html",
        help="default: %(default)s",
    )


def _tune(command: argparse.ArgumentParser) -> None:
    _file(command)
    _columns(command)
    _reading(command)
    _learner(command)
    command.set_defaults(time=None)


def _replay(command: argparse.ArgumentParser) -> None:
    _file(command)
    columns = _columns(command)
    columns.add_argument("--time", metavar="COL", help="dates or numbers, for --delay")
    columns.add_argument(
        "--delay", metavar="SPAN", help="hold labels back this long: 1d, 6h, 15min, or a number"
    )
    _reading(command).add_argument("--date-format", metavar="FORMAT", help="as in %%d/%%m/%%Y")

    _learner(command)
    add = command.add_argument
    add("--tune-after", type=_natural, metavar="N", help="tune on what the first N rows reveal")
    add("--save", metavar="MODEL", help="write the final model to this .slm file")
    add("--report", metavar="FILE.html", help="write charts of the replay to this page")
    _json(command)


def _predict(command: argparse.ArgumentParser) -> None:
    _model(command)
    _file(command)
    command.add_argument("--prior", metavar="COL", help="correct this column's values")
    command.add_argument(
        "--absent-is-zero", action="store_true", help="a sparse model's columns may be missing"
    )
    which = command.add_mutually_exclusive_group()
    which.add_argument("--model", dest="name", metavar="NAME", help="use this one of many models")
    which.add_argument("--by", metavar="COL", help="the column that names each row's model")
    _reading(command)


def _produce(command: argparse.ArgumentParser) -> None:
    _file(command)
    _kafka(command)
    _columns(command).add_argument(
        "--classes", action="store_true", help="the target is a class, for a classifier"
    )
    _reading(command)
    command.set_defaults(time=None)


def _consume(command: argparse.ArgumentParser) -> None:
    _kafka(command)
    add = command.add_argument
    add("--group", required=True, metavar="G", help="workers of one group share the partitions")
    add("--state", required=True, metavar="DIR_OR_URL", help="where they all keep checkpoints")
    _learner(command)
    add("--no-window", action="store_true", help="keep every sample, however long this runs")
    add("--predictions", metavar="TOPIC", help="where replies to predict events go")
    add("--dead-letters", metavar="TOPIC", help="where bad messages go; default: the state")
    add("--until-caught-up", action="store_true", help="stop once what the topic has now is learnt")

    add = command.add_argument_group("starting").add_argument
    add("--init", metavar="MODEL", help="start from these models where there is no checkpoint")
    add("--reconfigure", action="store_true", help="move the checkpoints to the given settings")
    add(
        "--from-oldest",
        action="store_true",
        help="where there is no checkpoint, start at the oldest event that the topic still has",
    )

    # What is not given is left to the defaults of `Consumer`.
    add = command.add_argument_group("running").add_argument
    add("--checkpoint-every", type=float, metavar="SECONDS", help="default: 10")
    add("--broker-timeout", type=float, metavar="SECONDS", help="outage to sit out; default: 120")
    add("--max-models", type=_natural, metavar="N", help="for this worker; default: 10000")
    add("--max-memory", type=float, metavar="BYTES", help="for this worker; default: 4e9")
    add("--metrics", type=_address, metavar="[HOST:]PORT", help="default host: 127.0.0.1")


def _kafka(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--bootstrap", required=True, metavar="HOST:PORT", help="a broker, or several with commas")
    add("--topic", required=True, metavar="T", help="the topic of events, which must exist")
    add("--kafka-config", metavar="FILE", help="kafka-python's options as TOML, for TLS and SASL")


def _columns(command: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    columns = command.add_argument_group("columns of a table")
    columns.add_argument(
        "--target", metavar="COL", help="the measured value, or the class, to learn"
    )
    columns.add_argument("--prior", metavar="COL", help="the simulator's or forecast's value")
    features = columns.add_mutually_exclusive_group()
    features.add_argument(
        "--features", type=_names, metavar="A,B", help="default: the other columns of numbers"
    )
    features.add_argument(
        "--ignore", type=_names, default=[], metavar="A,B", help="columns that are not features"
    )
    columns.add_argument(
        "--categories", type=_names, default=[], metavar="A,B", help="features that are text"
    )
    columns.add_argument("--id", metavar="COL", help="a row with a known id replaces that sample")
    columns.add_argument("--by", metavar="COL", help="keep one model for each value")
    return columns


def _learner(command: argparse.ArgumentParser) -> None:
    command.add_argument("--config", metavar="model.toml", help="the learner and its settings")
    command.add_argument(
        "--window", type=_natural, metavar="N", help="keep the newest N real samples"
    )


def _model(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", metavar="MODEL", help="a .slm file, or a consumer's state")


def _file(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "file", metavar="FILE", help="CSV, Parquet or JSONL events; - is standard input"
    )


def _json(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print the result as JSON")


def _reading(command: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = command.add_argument_group("reading the file")
    group.add_argument(
        "--on-bad-row", choices=["fail", "skip"], default="fail", help="default: fail"
    )
    group.add_argument("--decimal", choices=["point", "comma"], help="default: as the numbers show")
    group.add_argument("--encoding", default="utf-8-sig", metavar="NAME", help="default: UTF-8")
    group.add_argument(
        "--header", type=_names, metavar="A,B,C", help="names the columns of a CSV without a header"
    )
    command.set_defaults(date_format=None)
    return group


def _names(text: str) -> list[str]:
    cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])
    if names := [cell.strip() for cell in cells if cell.strip()]:
        return names
    raise argparse.ArgumentTypeError("names no column")


def _natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not 0 < _natural(port) < 2**16:
        raise argparse.ArgumentTypeError(f"{port} is not a port")
    return host.strip("[]") or "127.0.0.1", int(port)
