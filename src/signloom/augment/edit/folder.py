"""A folder of edited clips. Each is keyed by its original's content, so that folds share them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from signloom.augment.mask import Protect
from signloom.corpus.clip import Clip
from signloom.errors import ClipError, SignloomError, UsageError
from signloom.files import check_output_folder, digest, file_hash, read_versioned, write_json
from signloom.media.identity import fingerprint
from signloom.media.info import MAX_FPS, MIN_FPS
from signloom.media.source import Crop, Source
from signloom.settings import Settings

FORMAT = 1
MANIFEST = "edits.json"
CONTACT_SHEET = "contact-sheet.png"
NOTICE = """\
These clips are synthetic: a diffusion model repainted real signers. The hands and the face are
still the signers' own, so the clips anonymise nobody, and the corpus's licence and consent apply.
"""
type Record = dict[str, Any]


class EditSettings(Settings):
    fps: float = Field(25, ge=MIN_FPS, le=MAX_FPS)
    """The recipe's `input.fps`, or a whole multiple of it."""
    size: int | None = Field(None, ge=16, le=2048, multiple_of=8)
    """The longer side of what is painted, and the most that is stored. Default: the model's own."""
    protect: Protect = "face"
    appearance: Literal["clip", "frame"] = "clip"
    """Whether each clip or each frame gets its own prompt and noise."""
    strength: float = Field(0.6, gt=0, le=1)
    """The share of the noise schedule that is run. More keeps less of the original."""
    steps: PositiveInt = 30
    guidance: NonNegativeFloat = 7.5
    seed: int = Field(0, ge=0)
    batch_size: PositiveInt = 8
    """Frames at a time. It may change when a run is resumed."""

    @model_validator(mode="after")
    def _takes_a_step(self) -> Self:
        if self.steps * self.strength < 1:
            raise ValueError("steps × strength must be at least 1")
        return self


class EditFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def check(self, model: str, settings: EditSettings, overwrite: bool) -> None:
        """Refuse a folder of other files, or of edits with other settings."""
        check_output_folder(self.path)
        # Files first, manifest second: another process writes the manifest before any edit.
        occupied = any(self.path.glob("[!.]*"))
        if (self.path / MANIFEST).exists():
            stored, wanted = self._settings(), _described(model, settings)
            if changed := [
                f"{key}={stored.get(key)}" for key in wanted if stored.get(key) != wanted[key]
            ]:
                raise UsageError(
                    f"{self.path} holds edits made with {', '.join(changed)}. "
                    "Give the same settings to go on with it, or choose another folder with -o."
                )
        elif occupied and not overwrite:
            raise UsageError(
                f"{self.path} exists and holds no edits. Choose another, or add --overwrite."
            )

    def start(self, model: str, settings: EditSettings) -> None:
        if not (self.path / MANIFEST).exists():
            about = {"format": FORMAT, "synthetic": True, "settings": _described(model, settings)}
            write_json(self.path / MANIFEST, about)
        with suppress(FileExistsError), (self.path / "SYNTHETIC.txt").open("x") as notice:
            notice.write(NOTICE)

    def video(self, key: str) -> Path:
        return self.path / "clips" / f"{key}.synthetic.mp4"

    def record_file(self, key: str) -> Path:
        return self.path / "clips" / f"{key}.json"

    def record(self, key: str) -> Record | None:
        """What was done with a clip. None if it is still to do, or if its edit has changed."""
        path = self.record_file(key)
        record = read_versioned(path, FORMAT) if path.exists() else None
        if record is None or record["skipped"]:
            return record
        video = self.video(key)
        return record if video.exists() and file_hash(video) == record["sha256"] else None

    def finish(self, key: str, record: Record) -> None:
        """Written after the video, so a clip that has a record is whole."""
        content = None if record["skipped"] else file_hash(self.video(key))
        stored = {"format": FORMAT, "synthetic": True, "sha256": content, **record}
        write_json(self.record_file(key), stored)

    def source(self, key: str, record: Record) -> Source:
        """Cropped to the edit's own size, as `write_video` pads an odd side by one line."""
        return Source(self.video(key), crop=Crop(0, 0, *record["size"]))

    def videos(self, clips: Sequence[Clip], fps: float) -> list[Source | None]:
        """Each clip's edit, or None for one that `edit` had to leave alone."""
        edit_fps = self._settings()["fps"]
        if not math.isclose(edit_fps / fps, round(edit_fps / fps)):
            raise UsageError(
                f"The edits in {self.path} have {edit_fps:g} frames a second, so they lack frames "
                f"of a recipe with {fps:g}. Make them with `signloom edit --set fps={fps:g}`."
            )
        keys = [fingerprint(clip.source) for clip in clips]
        records = {key: record for key in keys if (record := self.record(key))}
        if not records:
            raise SignloomError(
                f"{self.path} has an edit of none of the training clips: it was made for another "
                "corpus, or the videos have changed. Run `signloom edit` on this corpus."
            )
        if missing := [
            clip.id for clip, key in zip(clips, keys, strict=True) if key not in records
        ]:
            raise SignloomError(
                f"{self.path} has no edit of {len(missing)} of the {len(clips)} training clips, "
                f"such as {missing[0]}. Run `signloom edit` into it with this split; it adds "
                "only those that are missing."
            )
        return [None if records[key]["skipped"] else self.source(key, records[key]) for key in keys]

    def identity(self, clips: Sequence[Clip]) -> str:
        """A name for the content of these clips' edits. Other clips' edits do not change it."""
        hashes = []
        for clip in clips:
            with suppress(ClipError):  # Training leaves that clip out.
                hashes.append((self.record(fingerprint(clip.source)) or {}).get("sha256"))
        return digest(self._settings()["fps"], hashes)

    def _settings(self) -> dict[str, Any]:
        if not (self.path / MANIFEST).is_file():
            raise SignloomError(f"{self.path} holds no edits. `signloom edit` makes them.")
        return dict(read_versioned(self.path / MANIFEST, FORMAT)["settings"])


def _described(model: str, settings: EditSettings) -> dict[str, Any]:
    return {"model": model, **settings.model_dump(exclude={"batch_size"})}
