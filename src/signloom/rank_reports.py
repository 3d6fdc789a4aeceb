"""How the processes of one `torchrun` job learn which of them is the last to finish.

`torchrun` ends every process when one fails, so only the last may exit with the job's failures.
"""

import json
from pathlib import Path

from filelock import FileLock

from signloom import ranks
from signloom.files import digest, write_json


class RankReports:
    """Each process leaves a file in `folder`. `job` tells this job from others in that folder."""

    def __init__(self, folder: Path, *job: object) -> None:
        name = digest(*job, ranks.world_size())
        self._files = [folder / f".{name}.rank-{rank}" for rank in range(ranks.world_size())]
        self._lock = FileLock(folder / ".ranks.lock")

    def start(self) -> None:
        """Remove the report that this rank left in an attempt that was cut short."""
        self._files[ranks.rank()].unlink(missing_ok=True)

    def finish(self, lines: list[str]) -> list[str] | None:
        """Every process's lines if this one is the last, and otherwise None."""
        if len(self._files) == 1:
            return lines
        with self._lock:
            write_json(self._files[ranks.rank()], lines)
            if not all(file.exists() for file in self._files):
                return None
            lines = [line for file in self._files for line in json.loads(file.read_bytes())]
            for file in self._files:
                file.unlink()
            return lines
