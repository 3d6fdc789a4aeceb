from dataclasses import asdict

from typer import Exit

from signloom.cli import options
from signloom.cli.output import print_json


def command(
    corpus: options.CorpusPath,
    test_signers: options.TestSigners = None,
    dev_signers: options.DevSigners = None,
    no_holdout: options.NoHoldout = False,
    layout: options.Layout = None,
    fps: options.SourceFps = None,
    json: options.Json = False,
) -> None:
    """Show what a corpus holds, how it splits and which rows have problems."""
    from signloom.corpus.inspection import inspect
    from signloom.corpus.report import render

    found = inspect(
        corpus,
        test_signers=test_signers,
        dev_signers=dev_signers,
        no_holdout=no_holdout,
        layout=layout,
        fps=fps,
    )
    if json:
        print_json(asdict(found))
    else:
        print(render(found))
    raise Exit(1 if found.problems else 0)
