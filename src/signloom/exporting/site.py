"""`export`: the page of `serve`, the model's graphs and the browser's libraries, in one folder."""

import gc
import hashlib
import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signloom import outputs
from signloom.annotations import subtitles
from signloom.app.about import describe
from signloom.errors import SignloomError, UsageError, first_line, needs_extra
from signloom.exporting import libraries
from signloom.inputs.keypoints import KeypointInput
from signloom.media import info
from signloom.models import folder as model_folder
from signloom.models.decoder import TransformerDecoderSettings
from signloom.pose import extraction, loading, pose_file, skeleton
from signloom.pose.layouts import LAYOUTS
from signloom.progress import progress
from signloom.translation.decoding import ALTERNATIVES
from signloom.translation.phrases import Phrases
from signloom.translation.result import DOUBT_MARK
from signloom.translation.segmentation import NOBODY_SIGNS, pause_frames
from signloom.translation.translator import Translator

FORMAT = 1
MANIFEST, TRANSLATE, CUT = "site.json", "translate.onnx", "cut.onnx"

_PAGE, _BACK_END = Path(__file__).parents[1] / "app" / "static", Path(__file__).with_name("static")
_LEFT_OUT = ("connection.js", "record*", "*.d.ts", ".*")
_CHARSET = b'<meta charset="utf-8">'
_ONLY_THIS_SITE = (
    b'<meta http-equiv="Content-Security-Policy" content="default-src \'self\' blob:; '
    b"script-src 'self' 'wasm-unsafe-eval'; base-uri 'none'; form-action 'none'\">"
)


@dataclass(frozen=True)
class Site:
    folder: Path
    megabytes: float
    """What a first visit downloads."""


def export(
    model: str | Path, output: str | Path, *, phrases: Phrases = None, overwrite: bool = False
) -> Site:
    """Write a folder that any static host can serve, and that translates in the browser."""
    model, output = Path(model), Path(output)
    _check_exportable(model, output)
    npm = libraries.find_npm()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or onnxruntime reports its use to Microsoft.
    with needs_extra("export"):
        import onnxruntime  # noqa: F401
        import onnxscript  # noqa: F401

    files = _page()
    names = [*files, *libraries.file_names(), TRANSLATE, CUT, MANIFEST]
    inputs = [Path(phrases)] if isinstance(phrases, str | Path) else []
    outputs.check([output / name for name in names], overwrite, inputs)
    translator = Translator(model, phrases=phrases)
    translator.model.cpu()

    with tempfile.TemporaryDirectory() as archives, ThreadPoolExecutor(1) as thread:
        libraries.download(npm, Path(archives))
        unpacking = thread.submit(libraries.unpack, Path(archives))
        graphs, tables = _graphs(translator)
        files |= graphs | unpacking.result()

    fetched = {name: files[name] for name in files if not _is_licence(name)}
    manifest = {"format": FORMAT, "model": describe(translator, model), **tables}
    manifest |= _constants(translator) | {"files": {n: _entry(x) for n, x in fetched.items()}}
    # The manifest comes last, since a visitor's page takes all that it lists to be there.
    files[MANIFEST] = fetched[MANIFEST] = json.dumps(manifest, ensure_ascii=False).encode()
    for name, content in files.items():
        with outputs.writing(output / name) as partial:
            partial.write_bytes(content)
    return Site(output, sum(map(len, fetched.values())) / 1e6)


def _check_exportable(model: Path, output: Path) -> None:
    settings = model_folder.load_settings(model)
    instead = "Use `signloom serve`, or train a model with the default recipe."
    if not isinstance(settings.input, KeypointInput):
        raise UsageError(
            f"{model} cannot be exported: it reads {settings.input.kind}, and a browser can give "
            f"it only keypoints. {instead}"
        )
    if not isinstance(settings.decoder, TransformerDecoderSettings):
        raise UsageError(
            f"{model} cannot be exported: it has a {settings.decoder.kind} text decoder, and only "
            f"signloom's own Transformer decoders are small enough for a browser. {instead}"
        )
    # Whoever uploads the folder would publish the signers' names with it.
    if model.resolve().is_relative_to(output.resolve()):
        raise UsageError(
            f"{output} holds the model's own folder, which names its signers and their files. "
            "Give the site a folder of its own."
        )


def _page() -> dict[str, bytes]:
    """The back end's files replace those of the same name."""
    paths = [*sorted(_PAGE.iterdir()), *sorted(_BACK_END.iterdir())]
    files = {p.name: p.read_bytes() for p in paths if not any(map(p.match, _LEFT_OUT))}
    files["index.html"] = files["index.html"].replace(_CHARSET, _CHARSET + _ONLY_THIS_SITE)
    return files


def _graphs(translator: Translator) -> tuple[dict[str, bytes], dict[str, Any]]:
    """The ONNX files, and the tables that give their numbers meaning."""
    import onnxruntime

    from signloom.exporting.graphs import TranslatingGraph, cut_graph

    gc.freeze()  # Tracing makes many objects, and each sweep would visit all of torch's.
    try:
        with progress("Tracing the model", 2) as advance:
            graph = TranslatingGraph(translator)
            files = {TRANSLATE: graph.build()}
            advance()
            files[CUT] = cut_graph(translator)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        for content in files.values():
            onnxruntime.InferenceSession(content, options)
    except Exception as error:  # A plugin's layers can fail in any way, in torch or onnxruntime.
        cause = first_line(error.__cause__ or error)
        raise SignloomError(f"This model could not be traced into ONNX: {cause}") from error
    finally:
        gc.unfreeze()
    return files, {"pieces": graph.pieces, "reasons": graph.reasons, "notes": graph.notes}


def _constants(translator: Translator) -> dict[str, Any]:
    """The rest of the `Site` of static/site-types.d.ts."""
    fps, holistic = translator.pose_fps, extraction.LAYOUT.names
    in_part = {part: [n for owner, n in holistic if owner == part] for part in skeleton.PARTS}
    return {
        "skeleton": [(part, name, in_part[part].index(name)) for part, name in skeleton.POINTS],
        "longest_side_px": extraction.MAX_SIDE_PX,
        "pose_components": pose_file.HOLISTIC_PARTS,
        "layouts": {
            name: {"points": len(layout.names), "places": layout.places.tolist()}
            for name, layout in LAYOUTS.items()
            if layout.estimator == extraction.LAYOUT.estimator
        },
        "assumed_fps": info.ASSUMED_FPS,
        "pause_frames": pause_frames(fps),
        "piece_frames": info.frame_count(loading.CHUNK_S, fps),
        "longest_s": translator.segmenter.longest_s,
        "finds_ends": translator.segmenter.find_end is not None,
        "sentences_shown": 1 + ALTERNATIVES,
        "nobody_signs": NOBODY_SIGNS,
        "subtitles": {
            "doubt_mark": DOUBT_MARK,
            "inside_syntax": subtitles.INSIDE_SYNTAX.pattern,
            "empty_tag": subtitles.EMPTY_TAG,
        },
    }


def _is_licence(name: str) -> bool:
    return name.endswith(("LICENSE", ".txt"))


def _entry(content: bytes) -> dict[str, object]:
    return {"bytes": len(content), "hash": hashlib.sha256(content).hexdigest()[:16]}
