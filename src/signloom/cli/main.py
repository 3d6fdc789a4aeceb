"""The entry point: the list of commands, and errors as sentences."""

import gc
import io
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from inspect import Parameter, Signature, signature
from typing import Annotated

import typer

from signloom import __version__
from signloom.cli import options
from signloom.errors import SignloomError
from signloom.progress import say

COMMANDS = (
    *("demo", "train", "translate", "evaluate", "score", "serve", "record", "export"),
    *("import_", "inspect", "extract", "preview", "paraphrase", "edit", "study"),
)

app = typer.Typer(
    help="Train a sign-language translator on your own clips, and test it on new signers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print("signloom", __version__)
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _with_plugins(command: Callable[..., None]) -> Callable[..., None]:
    """Every command takes --plugin."""

    @wraps(command)
    def run(plugins: list[str] | None, **arguments: object) -> None:
        for plugin in plugins or ():
            import_module("signloom.plugins").load(plugin)
        command(**arguments)

    added = Parameter("plugins", Parameter.KEYWORD_ONLY, default=None, annotation=options.Plugins)
    run.__signature__ = Signature([*signature(command).parameters.values(), added])  # type: ignore[attr-defined]
    return run


for name in COMMANDS:
    module = import_module(f"signloom.cli.commands.{name}")
    app.command(name.rstrip("_"))(_with_plugins(module.command))


def main() -> None:
    # Imports make many objects that never die, so frequent garbage collection slows start-up.
    gc.set_threshold(100_000)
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
