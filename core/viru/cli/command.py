"""What every command shares. The operator imports this, so it loads no table library."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from pydantic import TypeAdapter, ValidationError

from viru.cli import left_out
from viru.errors import InputError
from viru.spec.units import Duration, Interval

if TYPE_CHECKING:
    Commands: TypeAlias = argparse._SubParsersAction[argparse.ArgumentParser]

INTERRUPTED = 130

_Value = TypeVar("_Value")


class _StoreLast(argparse.Action):
    """Keep a flag's last value, as argparse does, but say so if that replaces another."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        given = vars(namespace).setdefault("_given", {})
        if given.setdefault(self.dest, values) != values:
            warning = f"{option_string} was given more than once, and only its last value counts"
            print(f"{parser.prog}: {warning}", file=sys.stderr)
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    """A parser that warns of a flag which is given two values. So do its subcommands."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _StoreLast)


def new_parser(prog: str, description: str) -> argparse.ArgumentParser:
    parser = _Parser(prog=prog, description=description)
    parser.add_argument("--version", action="version", version=f"viru {version('viru')}")
    return parser


def dispatch(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Run the chosen command. Bad input is one message and exit status 2."""
    args = parser.parse_args(argv)
    try:
        return int(args.run(args))
    except InputError as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:
        if not (message := left_out.explanation(error.name)):
            raise
        print(f"{parser.prog}: {message}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Keep Python from flushing into the pipe on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def checked(parse: Callable[[str], _Value], *, secret: bool = False) -> Callable[[str], _Value]:
    """Make a flag type that shows the cause of a refusal, which argparse would hide."""

    def convert(text: str) -> _Value:
        try:
            return parse(text)
        except ValueError as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
            cause = cause.removeprefix("Value error, ")
            raise argparse.ArgumentTypeError(
                cause + ("" if secret else f" (got {text!r})")
            ) from None

    return convert


duration: Callable[[str], str] = checked(TypeAdapter(Duration).validate_python)
interval: Callable[[str], str] = checked(TypeAdapter(Interval).validate_python)
