"""The ``cpc`` command.

Commands import what they need when they run, so that ``cpc --help`` starts at once and
``cpc report`` never pays for torch.
"""

import io
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from cpc import __version__
from cpc.cli._apply import apply
from cpc.cli._report import report
from cpc.cli._run import run

__all__ = ["main"]

_app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # rich would read brackets in users' file names as markup
    context_settings={"help_option_names": ["-h", "--help"]},
)
_app.command()(run)
_app.command()(report)
_app.command()(apply)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"cpc {__version__}")
        raise typer.Exit


@_app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Measure and improve the calibration of classifiers."""


def _fail(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)


def main(args: Sequence[str] | None = None) -> None:
    """Run the command line, on ``args`` or else on ``sys.argv``, and exit.

    The exit status is 0 on success, 1 if ``--check`` finds a fault, 2 after a mistake in the input
    and 130 after Ctrl-C.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A class name that the terminal cannot show must not cost the user their report.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _app(args=args, prog_name="cpc")
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except ValueError as error:
        _fail(str(error))
    except MemoryError:
        _fail("there is not enough memory. Use fewer rows, or a computer with more memory.")
