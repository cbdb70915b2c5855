"""What the commands share: some options, and how they end."""

import argparse
import io
import re
import shlex
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

import cluster
from asc.execution.errors import VerificationError
from asc.host.exiting import exit_at_once, unwinding_on_termination
from asc.options import DEFAULT_PREDICTORS, Options
from asc.version import VERSION
from isa.image import ProgramError

USAGE_STATUS = 2
INTERNAL_STATUS = 70


def new_parser(name: str, description: str, usage: str | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(name, usage, description, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"{name} {VERSION}")
    return parser


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--predictors",
        metavar="A,B",
        type=lambda text: [name.strip() for name in text.split(",") if name.strip()],
        default=DEFAULT_PREDICTORS,
        help=f"the ensemble's members, by name or as file.py:Class (default: {','.join(DEFAULT_PREDICTORS)})",
    )
    parser.add_argument(
        "--latency",
        metavar="MICROSECONDS",
        type=float,
        default=Options.latency * 1e6,
        help="of a simulated message (default: %(default)g)",
    )
    parser.add_argument(
        "--bandwidth",
        metavar="GB_PER_SECOND",
        type=float,
        default=Options.bandwidth / 1e9,
        help="of a simulated link (default: %(default)g)",
    )
    parser.add_argument(
        "--cflags", metavar="FLAGS", type=_flags, default="", help='for the compiler, such as "-Iinc -DN=10"'
    )


def _flags(text: str) -> str:
    try:
        shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{str(error).lower()} in {text}") from None
    return text


def say(text: str) -> None:
    """A full or broken stderr must not change how a run ends."""
    with suppress(OSError):
        print(text, file=sys.stderr)


def split_arguments(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Ours, and the program's. `--cflags` is joined to its value, which argparse would take for an option."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    ours = iter(arguments[:end])
    joined = [f"{word}={next(ours, '')}" if word == "--cflags" else word for word in ours]
    return joined, list(arguments[end + 1 :])


def run_command(name: str, command: Callable[[Sequence[str]], int]) -> NoReturn:
    """Exit with the command's status, and turn what a user can mend into a message."""
    sys.stderr = sys.stderr or io.StringIO()  # if it is closed, print would fall back on the guest's stdout
    try:
        with unwinding_on_termination():
            status = command(sys.argv[1:])
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except (ProgramError, ValueError, OSError, MemoryError, cluster.ClusterError, VerificationError) as error:
        names_a_line = re.match(r"\S+:\d+: ", str(error))  # an editor looks for that at the very start
        say(str(error) if names_a_line else f"{name}: {error}")
        status = INTERNAL_STATUS if isinstance(error, VerificationError) else USAGE_STATUS
    exit_at_once(status)
