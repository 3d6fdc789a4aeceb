"""The entry point: the list of commands, and errors as sentences."""

import atexit
import gc
import io
import pkgutil
import sys
from importlib import import_module

import typer

from signloom.cli import commands
from signloom.errors import SignloomError
from signloom.progress import say

app = typer.Typer(
    help="Train a sign-language translator on your own clips, and test it on new signers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for module in pkgutil.iter_modules(commands.__path__):
    command = import_module(f"{commands.__name__}.{module.name}").command
    app.command(module.name.rstrip("_"))(command)


def main() -> None:
    # Imports make many lasting objects. Sweeping them again and again, and at exit, is slow.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        app(prog_name="signloom")
    except SignloomError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"Error: {error}")
        sys.exit(1)
