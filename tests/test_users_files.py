"""No writing command, nor its function, changes a file that it does not own.

Each writer runs once to show what it writes. Then a user takes or edits some of those files.
"""

import json
import random
import shutil

import pytest
import tomli_w
import typer
from performances import saved, talk
from typer.testing import CliRunner

import signloom
from signloom.cli.main import app
from signloom.corpus.synthetic import generate
from signloom.corpus.table import read_corpus
from signloom.pose import body

TINY = {"encoder.width": 32, "decoder.width": 32, "decoder.layers": 1, "steps": 1, "checks": 1}
TINY |= {"batch_size": 4, "search.beams": 1}
SETS = " ".join(f"--set={key}={value}" for key, value in TINY.items())
TRIALS = 36
CORPUS = "../corpus/clips.csv"
WRITERS = {
    "extract ../talk.pose ../short.pose -o out": lambda **o: signloom.extract(
        ["../talk.pose", "../short.pose"], "out", **o
    ),
    "preview ../short.pose -o a.png": lambda **o: signloom.preview("../short.pose", "a.png", **o),
    "import subtitles ../talk.srt --video ../talk.pose -o a.csv": lambda **o: (
        signloom.import_corpus("subtitles", "../talk.srt", "a.csv", video="../talk.pose", **o)
    ),
    "translate ../model ../talk.pose --subtitles a.srt -o a.csv": lambda **o: signloom.translate(
        "../model", "../talk.pose", subtitles="a.srt", output="a.csv", **o
    ),
    "translate ../model ../talk.pose --segments ../talk.srt -o a.eaf": lambda **o: (
        signloom.translate("../model", "../talk.pose", segments="../talk.srt", output="a.eaf", **o)
    ),
    f"evaluate ../model {CORPUS} -o out": lambda **o: signloom.evaluate(
        "../model", CORPUS, output="out", **o
    ),
    f"paraphrase {CORPUS} --from ../offers.jsonl --filter paper -o a.jsonl": lambda **o: (
        signloom.paraphrase(CORPUS, "a.jsonl", source="../offers.jsonl", filter="paper", **o)
    ),
    f"train {CORPUS} {SETS} -o out": lambda **o: signloom.train(CORPUS, "out", overrides=TINY, **o),
    f"study ../study.toml {CORPUS} -o out": lambda **o: signloom.study(
        "../study.toml", CORPUS, "out", **o
    ),
}
NOT_RUN_HERE = {"demo", "edit", "export", "record", "serve"}
"""They take too long for many runs, or run until stopped."""
READERS = {"inspect", "score"}


@pytest.fixture(scope="module")
def inputs(private_cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("users")
    table = generate(folder / "corpus", signers=3, clips_per_signer=4)
    signloom.train(table, folder / "model", overrides=TINY)
    clips = read_corpus(table).clips
    shutil.copy(clips[0].source.path, folder / "short.pose")
    saved(talk(1)[0], folder / "talk.pose")
    (folder / "talk.srt").write_text("1\n00:00:02,000 --> 00:00:04,000\nHello\n")
    offers = ({"text": clip.text, "paraphrases": [f"Well, {clip.text}"]} for clip in clips)
    (folder / "offers.jsonl").write_text("\n".join(map(json.dumps, offers)))
    design = {"seeds": [0], "folds": ["signer-1"], "set": TINY, "conditions": {"usual": {}}}
    (folder / "study.toml").write_text(tomli_w.dumps(design))
    return folder


def files_in(folder):
    """Those that a user sees."""
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    seen = (path for path in paths if not any(part[0] == "." for part in path.parts))
    return {path: (folder / path).read_bytes() for path in seen}


def is_refused(line, by_command, overwrite=False):
    if by_command:
        arguments = [*line.split(), *["--overwrite"] * overwrite]
        error = CliRunner().invoke(app, arguments, catch_exceptions=True).exception
        if error and not isinstance(error, signloom.SignloomError):
            raise error
        return error
    try:
        WRITERS[line](overwrite=overwrite)
    except signloom.SignloomError as error:
        return error
    return None


def test_every_command_is_covered_and_every_writer_takes_overwrite():
    commands = typer.main.get_command(app).commands
    writers = {line.split()[0] for line in WRITERS} | NOT_RUN_HERE
    assert commands.keys() <= writers | READERS
    for name in commands.keys() - READERS:
        assert "overwrite" in [option.name for option in commands[name].params], name


@pytest.mark.parametrize("line", WRITERS, ids=lambda line: f"{line.split()[0]}-{line.split()[-1]}")
def test_a_users_file_survives_and_a_refusal_comes_before_the_work(inputs, monkeypatch, line):
    here, clean, rng = inputs / "here", inputs / "clean", random.Random(line)

    def start(from_folder=None):
        monkeypatch.chdir(inputs)
        shutil.rmtree(here, ignore_errors=True)
        shutil.copytree(from_folder, here) if from_folder else here.mkdir()
        monkeypatch.chdir(here)

    start()
    assert not is_refused(line, by_command=False)
    assert not is_refused(line, by_command=True), "a rerun on untouched output"
    written = files_in(here)
    shutil.rmtree(clean, ignore_errors=True)
    shutil.copytree(here, clean)

    clips_read, check = [], body.checked
    monkeypatch.setattr(body, "checked", lambda *args: clips_read.append(1) or check(*args))
    refused = None
    cases = [(path, how) for path in written for how in ("theirs", "appended", "replaced")]
    for path, how in rng.sample(cases, min(len(cases), TRIALS)):
        start(None if how == "theirs" else clean)
        own = {path: written[path] + b"\n\n" if how == "appended" else b"Typed by hand.\n"}
        own[path.with_name("notes.txt")] = b"Mine too.\n"
        for name, content in own.items():
            name.parent.mkdir(parents=True, exist_ok=True)
            name.write_bytes(content)
        before, by_command = files_in(here), rng.random() < 0.5
        clips_read.clear()
        error = is_refused(line, by_command)
        after = files_in(here)
        assert {name: after.get(name) for name in own} == own, (path, how)
        assert error or how != "theirs", path
        assert not error or after == before, (path, how)
        if "--overwrite" in str(error):
            assert not clips_read, (path, how)
            refused = own, before, by_command
    assert refused

    own, before, by_command = refused
    start()
    for name, content in before.items():
        name.parent.mkdir(parents=True, exist_ok=True)
        name.write_bytes(content)
    assert not is_refused(line, by_command, overwrite=True)
    after = files_in(here)
    assert all(after[name] == own[name] for name in own if name.name == "notes.txt")
    assert after != before
