"""The `cdmirt` command. Each subcommand imports its work late, so that `--help` is quick."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from cdmirt.data.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    command = options.pop("command")
    # Wherever JupyterLab is installed, jsonschema spends a second on this parser, for a format of
    # text that no notebook has. It is an optional one, and None makes its import fail at once.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    work = getattr(import_module(f"cdmirt.compendium.{command}"), command)
    from cdmirt.compendium.execute import NotebookFailed

    try:
        return 1 if work(**options) is False else 0
    except (InputError, NotebookFailed, OSError) as error:
        print(f"cdmirt: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("cdmirt: interrupted", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    """A subcommand calls the function of its name, in the `compendium` module of that name."""
    parser = argparse.ArgumentParser(
        prog="cdmirt", description="Are the skills that a test measures binary or continuous?"
    )
    parser.add_argument("--version", action="version", version=f"cdmirt {version('cdmirt')}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose)

    workers = "worker processes for replications (default: one per core)"
    standard = "of a skill's points, that a master is expected to earn (default: 0.7)"

    add = command("regenerate", "run the notebooks, and write them to results/").add_argument
    add("names", nargs="*", metavar="NAME", help="a run, notebook or folder (default: all)")
    add("--quick", action="store_true", help="fewer replications, into results/quick/")
    add("--strict", action="store_true", help="fail if a notebook's data cannot be had")
    add("--jobs", type=_positive, metavar="N", help=workers)

    add = command("report", "compare both families of model on your own data").add_argument
    add("responses", metavar="RESPONSES", help="the file of responses")
    add("q_matrix", metavar="Q_MATRIX", help="the file that says which skills each item needs")
    add("-o", "--output", required=True, metavar="DIR", help="the folder for the report")
    _reading_flags(add)
    add("--standard", type=float, default=argparse.SUPPRESS, metavar="SHARE", help=standard)
    add("--replications", type=_positive, metavar="N", help="of the robustness check")
    add("--seed", type=int, default=0, help="of every random draw (default: 0)")
    add("--jobs", type=_positive, metavar="N", help=workers)

    add = command("score", "score a class against a saved calibration").add_argument
    add("calibration", metavar="CALIBRATION", help="from a report, or from cdmirt.save")
    add("responses", metavar="RESPONSES", help="the file of responses")
    add("-o", "--output", required=True, metavar="DIR", help="the folder for the scores")
    add("--q-matrix", metavar="FILE", help="if the class took only some of the items")
    add("--standard", type=float, default=argparse.SUPPRESS, metavar="SHARE", help=standard)
    _reading_flags(add)

    add = command("teach", "copy the notebooks, parameters and data for a class").add_argument
    add("destination", type=Path, metavar="DIR", help="a new or empty folder")
    add(
        "--solutions",
        action=argparse.BooleanOptionalAction,
        default=False,
        help="keep the exercises' solutions, folded (default: leave them out)",
    )

    add = command("sync", "write each .ipynb from its .py source, running nothing").add_argument
    add("names", nargs="*", metavar="NAME", help="a notebook or folder (default: all)")
    add("--outputs", action="store_true", help="take the outputs of the run in results/paper/")
    return parser


def _reading_flags(add: Callable[..., object]) -> None:
    """The options of `cdmirt.read`."""
    add("--person", metavar="COLUMN", help="the column of person IDs")
    add("--time", metavar="COLUMN", help="the column of occasions")
    add("--time-order", nargs="+", metavar="LABEL", help="the occasions, earliest first")
    add("--form", metavar="COLUMN", help="the column of test forms")
    add("--item", metavar="COLUMN", help="in a long file, the column of item names")
    add("--response", metavar="COLUMN", help="in a long file, the column of responses")
    add("--missing", nargs="+", action="extend", default=[], metavar="CODE", help="such as -9 99")
    add("--encoding", metavar="NAME", help="of text files, such as cp1252 (default: UTF-8)")
    add("--count", metavar="COLUMN", help="the column with the number of persons in each row")
    add("--key", nargs="+", metavar="ANSWER", help="such as BDCA, or their column in the Q-matrix")
    add("--waves", nargs="+", metavar="TIME", help="times side by side: how many, or their labels")
    add("--start", type=_positive, metavar="N", help="of the responses in a line of fixed width")
    add("--partial-credit", action="store_true", help="scores run 0, 1, 2 and so on")
    add("--group", metavar="COLUMN", help="the column of groups, such as treatment and control")
    add("--weights", metavar="COLUMN", help="the column of sampling weights")
    add("--replicate-weights", nargs="+", metavar="COLUMN", help="their columns, or their prefix")
    add("--replicate-method", metavar="NAME", help="jackknife, jk2, jk2-full or fay")
    add("--fay-factor", type=float, metavar="K", help="of Fay's method, such as 0.5")
    add("--covariates", nargs="+", metavar="COLUMN", help="columns that describe the persons")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)
