"""The browser libraries that a site holds, fetched with the user's own npm."""

import base64
import gzip
import hashlib
import shutil
import subprocess
import tarfile
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from signloom.errors import SignloomError

PACKED = ".gzip"
"""The page unpacks these files itself, as few hosts compress them. A host may do so for `.gz`."""


class Library(NamedTuple):
    name: str
    version: str
    integrity: str
    files: dict[str, str]
    """From each one's path in the site to that in the package."""

    @property
    def archive(self) -> str:
        return f"{self.name.lstrip('@').replace('/', '-')}-{self.version}.tgz"


_HOLISTIC = (
    *("holistic.js", "holistic.binarypb"),
    *("holistic_solution_packed_assets_loader.js", "holistic_solution_simd_wasm_bin.js"),
    "holistic_solution_packed_assets.data" + PACKED,
    "holistic_solution_simd_wasm_bin.wasm" + PACKED,
    "pose_landmark_full.tflite" + PACKED,
)
# Modules are renamed to .js, since some hosts give .mjs a type that browsers will not run.
LIBRARIES = (
    Library(
        "onnxruntime-web",
        "1.31.1",
        "sha512-5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw==",
        {
            "onnxruntime/ort.js": "dist/ort.wasm.bundle.min.mjs",
            "onnxruntime/ort.wasm" + PACKED: "dist/ort-wasm-simd-threaded.wasm",
        },
    ),
    Library(
        "@mediapipe/holistic",
        "0.5.1675471629",
        "sha512-qY+cxtDeSOvVtevrLgnodiwXYaAtPi7dHZtNv/bUCGEjFicAOYtMmrZSqMmbPkTB2+4jLnPF1vgshkAqQRSYAw==",
        {f"holistic/{name}": name.removesuffix(PACKED) for name in _HOLISTIC},
    ),
    Library(
        "mediabunny",
        "1.66.8",
        "sha512-/1FZuI/nWLOxvDSNTyTh5dYaVenQvAzfBm3c+jkVCiaPeuR1rSoEKS5plM8l8cJxp2TLD3BhNNtYVp4lHkh4Og==",
        {
            "mediabunny/mediabunny.js": "dist/bundles/mediabunny.min.mjs",
            "mediabunny/LICENSE": "LICENSE",
        },
    ),
)


def licences() -> dict[str, Path]:
    """Two of the packages hold none, so theirs come from the same projects' Python packages."""
    runtime = Path(str(metadata.distribution("onnxruntime").locate_file("onnxruntime")))
    return {
        "onnxruntime/LICENSE": runtime / "LICENSE",
        "onnxruntime/ThirdPartyNotices.txt": runtime / "ThirdPartyNotices.txt",
        "holistic/LICENSE": Path(__file__).parents[1] / "pose/holistic/weights/LICENSE",
    }


def file_names() -> list[str]:
    return [*(name for library in LIBRARIES for name in library.files), *licences()]


def find_npm() -> str:
    if npm := shutil.which("npm"):
        return npm
    raise SignloomError(
        "Exporting needs npm, to fetch the libraries that run a model in a browser. "
        "Install Node.js 26 from https://nodejs.org, which includes it, and run this again."
    )


def download(npm: str, folder: Path) -> None:
    """Put each package's archive in the folder. None of their code runs here."""
    wanted = [f"{library.name}@{library.version}" for library in LIBRARIES]
    options = "--prefer-offline", "--ignore-scripts", "--no-update-notifier", "--loglevel=error"
    command = [npm, "pack", *wanted, *options, "--fetch-retries=0", "--pack-destination=."]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise SignloomError(
            f"npm could not fetch {', '.join(wanted)}. The first export needs a connection to its "
            f"registry. It said:\n{result.stderr.strip()}"
        )
    for library in LIBRARIES:
        with (folder / library.archive).open("rb") as file:
            found = base64.b64encode(hashlib.file_digest(file, "sha512").digest()).decode()
        if f"sha512-{found}" != library.integrity:
            raise SignloomError(
                f"The {library.name} that npm fetched is not the published {library.version}: its "
                "integrity hash differs. Check which registry `npm config get registry` names."
            )


def unpack(folder: Path) -> dict[str, bytes]:
    """The site's files from the downloaded archives."""
    files = {name: path.read_bytes() for name, path in licences().items()}
    for library in LIBRARIES:
        names = {f"package/{member}": name for name, member in library.files.items()}
        with tarfile.open(folder / library.archive, "r|gz") as archive:
            for member in archive:
                if (name := names.get(member.name)) and (file := archive.extractfile(member)):
                    content = file.read()
                    files[name] = gzip.compress(content, 5) if name.endswith(PACKED) else content
    return files
