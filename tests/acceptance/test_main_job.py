"""The main job on real and stitched data, and from an installed package."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import pytest

import signloom
from signloom.corpus.table import read_corpus

pytestmark = pytest.mark.acceptance
ROOT = Path(__file__).resolve().parents[2]


def test_real_videos_give_back_their_sentences(corpora, tmp_path):
    table = corpora / "phoenix14t" / "clips.csv"
    model, clips = signloom.train(table, tmp_path, no_holdout=True).folder, read_corpus(table).clips
    results = signloom.translate(model, [clip.source.path for clip in clips])
    assert fmean(got.text == clip.text for got, clip in zip(results, clips, strict=True)) >= 0.9


def test_real_continuous_signing(corpora, tmp_path):
    table = corpora / "msl4emergency" / "clips.csv"
    runs = [signloom.train(table, tmp_path / str(seed), seed=seed, fps=15) for seed in range(3)]
    assert fmean(run.test.chrf for run in runs) >= 24


@pytest.mark.skipif("SIGNLOOM_STITCHED" not in os.environ, reason="needs stitched-weather")
@pytest.mark.parametrize(("glosses", "bleu4"), [(True, 13.5), (False, 12.8)])
def test_ten_minutes_on_unseen_signers(tmp_path, glosses, bleu4):
    table = os.environ["SIGNLOOM_STITCHED"]
    result = signloom.train(table, tmp_path, minutes=10, overrides={"glosses": glosses})
    assert result.test.bleu4 >= bleu4


def test_the_wheel_and_the_git_url_each_run_the_demo(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "-w", "-o", tmp_path, ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    pip, program = tmp_path / "env/bin/pip", tmp_path / "env/bin/signloom"
    for name, package in {
        "wheel": next(tmp_path.glob("*.whl")),
        "git": f"git+{ROOT.as_uri()}",
    }.items():
        subprocess.run([pip, "install", "-q", "--no-compile", package], check=True)
        subprocess.run([program, "demo", "-o", name], check=True, cwd=tmp_path)
        assert "synthetic" in (tmp_path / name / "report/report.html").read_text("utf-8")
        subprocess.run([pip, "uninstall", "-q", "-y", "signloom"], check=True)
