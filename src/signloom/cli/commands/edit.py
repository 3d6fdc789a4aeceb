from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from signloom.cli import options
from signloom.cli.output import print_json, show
from signloom.errors import SignloomError
from signloom.progress import say


def command(
    corpus: options.CorpusPath,
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="The folder to write or add to.")
    ],
    model: Annotated[
        str,
        Option(
            metavar="NAME|FOLDER",
            help="A diffusers pipeline: Stable Diffusion, Flux, Qwen-Image or Z-Image.",
        ),
    ],
    test_signers: options.TestSigners = None,
    dev_signers: options.DevSigners = None,
    no_holdout: options.NoHoldout = False,
    overrides: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="protect (face, or features), appearance (one a clip, or frame), fps (25), "
            "size (the model's), strength (0.6), steps (30), guidance (7.5), seed (0), "
            "batch_size (8).",
        ),
    ] = None,
    dry_run: options.DryRun = False,
    layout: options.Layout = None,
    fps: options.SourceFps = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Repaint the training clips' signers with a diffusion model, for `train --edits`."""
    from signloom.augment.edit.editing import edit
    from signloom.augment.edit.folder import CONTACT_SHEET

    report = edit(
        corpus,
        output,
        model=model,
        overrides=overrides or (),
        test_signers=test_signers,
        dev_signers=dev_signers,
        no_holdout=no_holdout,
        dry_run=dry_run,
        layout=layout,
        fps=fps,
        overwrite=overwrite,
    )
    rejected = ", ".join(f"{count:,} {reason}" for reason, count in report.rejected.items())
    if json:
        print_json(asdict(report))
    elif dry_run:
        show(report.plan())
    else:
        show(f"{report.edited:,} of {report.clips:,} training clips have a synthetic edit.")
        show(f"Rejected frames, which stay as they were: {rejected or 'none'}.")
        if report.edited:
            show(f"Look at {output / CONTACT_SHEET}.")
    for problem in report.problems:
        say(f"Not edited, {problem}")
    if report.problems:
        raise SignloomError(f"Rows of the table not edited: {len(report.problems)}.")
