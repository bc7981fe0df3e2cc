"""The command line. Nothing heavy is imported until a command runs."""

import gc
import io
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from .. import __version__
from ..base.errors import GenoframeError
from ..base.inputs import protecting_inputs
from ..base.registry import current_registry
from ..base.workers import collect_seldom
from . import console
from .adapt import adapt
from .compare import compare
from .convert import convert
from .demo import demo
from .explain import explain
from .help import HELP_FLAGS, CommandWithHelp, ProgramWithHelp
from .inspect import inspect
from .map import map as map_command
from .parameters import expanded
from .plan import plan
from .plugins import plugins
from .predict import predict
from .recipes import values_of
from .runs import defaults_of, saved_plan
from .statuses import Status, fail
from .train import train
from .validate import validate

COMMANDS: tuple[Callable[..., None], ...] = (
    demo,
    inspect,
    convert,
    plan,
    train,
    compare,
    map_command,
    predict,
    explain,
    adapt,
    validate,
    plugins,
)
GRACE_SECONDS = 0.7
SHOW_CURSOR = b"\x1b[?25h"


def _version(wanted: bool) -> None:
    if wanted:
        print(f"genoframe {__version__}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """From omics or SNP files to a small, honestly validated predictor. Start with: genoframe demo"""


def _placeholder() -> None:
    """Lists a command in the help without loading its code or its options."""


def build_app(arguments: Sequence[str]) -> typer.Typer:
    """The program with all its commands, of which only the one that `arguments` invoke is given its options."""
    app = typer.Typer(
        cls=ProgramWithHelp,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_top)
    invoked = next((word for word in arguments if not word.startswith("-")), None)
    saved = saved_plan(arguments) if invoked in ("train", "compare", "validate", "map") else None
    named = values_of("--recipe", arguments)
    if saved:
        console.current.get().plan = saved
        # A recipe in a file brings options of its own.
        recipes = saved.options.get("recipe", [])
        if not isinstance(recipes, list):
            recipes = [recipes]
        arguments = [*arguments, *(f"--recipe={name}" for name in recipes)]

    def add(name: str, function: Callable[..., None], summary: str | None, **context: Any) -> None:
        context |= {"obj": arguments, "help_option_names": HELP_FLAGS}
        app.command(name, cls=CommandWithHelp, help=summary, context_settings=context)(function)

    for command in COMMANDS:
        function = expanded(command, arguments) if command.__name__ == invoked else _placeholder
        defaults = defaults_of(saved, function.__annotations__, named) if saved and function is not _placeholder else {}
        add(command.__name__, function, command.__doc__, default_map=defaults)
    for record in current_registry().components("command"):
        if record.name not in (command.__name__ for command in COMMANDS):
            function = expanded(record.load(), arguments) if record.name == invoked else _placeholder
            add(record.name, function, None if record.name == invoked else record.summary)
    return app


def _exit_soon_after_ctrl_c() -> None:
    """Python handles Ctrl-C only between its own steps, so a thread ends the program if compiled code delays that."""
    listener, speaker = socket.socketpair()
    speaker.setblocking(False)
    signal.set_wakeup_fd(speaker.detach())

    def watch() -> None:
        while listener.recv(1) != bytes([signal.SIGINT]):
            pass
        os.write(2, b"\nInterrupted.\n")
        time.sleep(GRACE_SECONDS)
        for child in multiprocessing.active_children():
            child.terminate()
        if sys.stderr.isatty():
            # The progress bars hide it.
            os.write(2, SHOW_CURSOR)
        os._exit(Status.INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    logger = logging.getLogger("genoframe")
    as_json = "--json" in arguments
    with console.invocation(arguments), protecting_inputs():
        level, handler = logger.level, console.LogHandler()
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        try:
            # On its own, typer prints a mistake in the options and exits.
            status = build_app(arguments)(list(arguments), prog_name="genoframe", standalone_mode=not as_json)
            return status if isinstance(status, int) else 0
        except SystemExit as stop:
            code: Any = stop.code or 0
            return int(code)
        except GenoframeError as error:
            return fail(Status.BAD_INPUT, str(error), as_json)
        except MemoryError:
            return fail(Status.FAILURE, "Out of memory. Try --jobs 1, or fewer samples or features.", as_json)
        except KeyboardInterrupt:
            return Status.INTERRUPTED
        except Exception as error:
            # typer does not export the class of those mistakes.
            if hasattr(error, "format_message"):
                return fail(Status.BAD_INPUT, error.format_message(), as_json)
            if as_json:
                fail(Status.FAILURE, f"{type(error).__name__}: {error}", as_json)
            raise
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    _exit_soon_after_ctrl_c()
    collect_seldom()
    status = run(sys.argv[1:])
    # The interpreter would search all the libraries for cycles on its way out.
    gc.freeze()
    sys.exit(status)
