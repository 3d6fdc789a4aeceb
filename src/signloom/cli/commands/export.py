from pathlib import Path
from typing import Annotated

from typer import Option

from signloom.cli.options import ModelPath, Overwrite, Phrases
from signloom.progress import say


def command(
    model: ModelPath,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The site's folder.")],
    phrases: Phrases = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a static site that translates in the visitor's browser, and works offline."""
    from signloom.exporting.site import export

    site = export(model, output, phrases=phrases, overwrite=overwrite)
    say(
        f"Wrote a site of {site.megabytes:.0f} MB to {site.folder}. Put that folder on any https "
        "host, or try it with `python -m http.server --bind 127.0.0.1` there."
    )
