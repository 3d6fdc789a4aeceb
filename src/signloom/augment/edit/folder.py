"""A folder of edited clips. Each is keyed by its original's content, so that folds share them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from signloom.augment.edit.settings import EditSettings
from signloom.corpus.clip import Clip
from signloom.errors import ClipError, SignloomError, UsageError
from signloom.files import check_output_folder, digest, read_versioned, write_json, write_text
from signloom.media.identity import file_hash, fingerprint
from signloom.media.source import Crop, Source

FORMAT = 1
MANIFEST = "edits.json"
CONTACT_SHEET = "contact-sheet.png"
NOTICE = """\
These clips are synthetic: a diffusion model repainted real signers. The hands and the face are
still the signers' own, so the clips anonymise nobody, and the corpus's licence and consent apply.
"""
Record = dict[str, Any]


class EditFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def check(self, model: str, settings: EditSettings) -> None:
        """Refuse a folder that holds anything but edits with these settings."""
        check_output_folder(self.path)
        # In this order, since another process of the run may be writing the manifest right now.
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
        elif occupied:
            raise UsageError(f"{self.path} exists and holds no edits. Choose another with -o.")

    def start(self, model: str, settings: EditSettings) -> None:
        manifest = {"format": FORMAT, "synthetic": True, "settings": _described(model, settings)}
        write_json(self.path / MANIFEST, manifest)
        write_text(self.path / "SYNTHETIC.txt", NOTICE)

    def video(self, key: str) -> Path:
        return self.path / "clips" / f"{key}.synthetic.mp4"

    def record(self, key: str) -> Record | None:
        """What was done with a clip. None if it is still to do, or if its edit is damaged."""
        path = self.path / "clips" / f"{key}.json"
        record = read_versioned(path, FORMAT) if path.exists() else None
        if record is None or record["skipped"]:
            return record
        video = self.video(key)
        return record if video.exists() and file_hash(video) == record["sha256"] else None

    def finish(self, key: str, record: Record) -> None:
        """Written after the video, so a clip that has a record is whole."""
        content = None if record["skipped"] else file_hash(self.video(key))
        stored = {"format": FORMAT, "synthetic": True, "sha256": content, **record}
        write_json(self.path / "clips" / f"{key}.json", stored)

    def source(self, key: str, record: Record) -> Source:
        """The crop takes off the line that makes an odd side even."""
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
