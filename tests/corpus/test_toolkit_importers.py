import gzip
import json
import shutil
from fractions import Fraction

import numpy as np
import publisher_trees
import pytest
import toolkit_trees as trees
from toolkit_trees import TAKES, dump

import signloom
from signloom import import_corpus
from signloom.corpus.table import read_corpus
from signloom.errors import SignloomError, UsageError

BY_FIELD, BY_NAME = "{}", "P{:04}"
SIGNERS = {
    "signjoey": BY_FIELD,
    "mska": BY_NAME,
    "unisign": BY_NAME,
    "csl-daily": BY_FIELD,
    "multimodalhugs": BY_NAME,
}
FIRST = TAKES[0]


@pytest.fixture
def root(tmp_path):
    return tmp_path / "tree"


def build(kind, root):
    return getattr(trees, kind.replace("-", "_"))(root)


def run(kind, source, **options):
    top = next(path for path in (source, *source.parents) if path.name == "tree")
    return import_corpus(kind, source, top.with_name("out") / "clips.csv", **options)


@pytest.mark.parametrize("kind", SIGNERS)
def test_signers_glosses_and_official_splits_are_kept(kind, root):
    result = run(kind, build(kind, root))
    assert result.problems == result.missing_media == []
    clips = sorted(read_corpus(result.path).clips, key=lambda clip: clip.id)
    gloss = "" if kind == "multimodalhugs" else "{}"
    assert [(c.id, c.signer, c.gloss, c.text, c.split) for c in clips] == [
        (t.name, SIGNERS[kind].format(t.signer), gloss.format(t.gloss), t.text, t.split)
        for t in sorted(TAKES)
    ]


@pytest.mark.parametrize("kind", [*SIGNERS, "folders"])
def test_from_the_files_to_a_score(kind, root, tmp_path):
    table = run(kind, build(kind, root)).path
    if kind in ("signjoey", "mska", "unisign"):
        shutil.rmtree(root)
    overrides = {"steps": 2, "checks": 1, "encoder.width": 32, "decoder.width": 32}
    model = signloom.train(table, tmp_path / "model", overrides=overrides).folder
    scores = signloom.evaluate(model, table).as_dict()
    assert scores["clips"] == 3
    assert "tok:zh" in json.dumps(scores) or "tok:char" in json.dumps(scores)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("signjoey", trees.features(FIRST)),
        ("mska", trees.wholebody(FIRST)),
        ("unisign", trees.wholebody(FIRST) / (512, 512, 1)),
    ],
)
def test_arrays_are_saved_as_they_were(kind, values, root):
    np.testing.assert_array_equal(
        np.load(run(kind, build(kind, root)).clips[0].source.path), values
    )


@pytest.mark.parametrize(
    ("kind", "part", "message"),
    [
        ("signjoey", "*.pami0.*", "holds no file such as phoenix14t.pami0.train"),
        ("signjoey", "*.dev", "no file for the dev split"),
        ("mska", "*.test", "no file for the test split"),
        ("unisign", "labels.*", "holds no file such as labels.train"),
        ("unisign", "*.pkl", "no pose files .* dataset/CSL_Daily/pose_format"),
        ("unisign", f"{FIRST.name}.pkl", f"there is no {FIRST.name}.pkl"),
        ("csl-daily", "split_1.txt", "holds no split_1.txt"),
        ("csl-daily", "[cv]*.[pt]??", "neither csl2020ct_v2.pkl nor video_map.txt"),
        ("csl-daily", "*.pose", "The media of 12 clips is missing"),
        ("multimodalhugs", "*.train.tsv", "no file for the train split"),
        ("multimodalhugs", f"{FIRST.name}.pose", f"missing, such as .*{FIRST.name}"),
    ],
)
def test_a_missing_part_is_named(kind, part, message, root):
    for path in list(build(kind, root).rglob(part)):
        path.unlink()
    with pytest.raises(SignloomError, match=message):
        result = run(kind, root)
        raise SignloomError("\n".join(result.problems + result.summary()))


def test_the_wrong_importer_names_the_right_one(root):
    with pytest.raises(SignloomError, match=r"no 'sign', only: name, .*`import mska`"):
        run("signjoey", trees.mska(root / "a"))
    with pytest.raises(SignloomError, match=r"no 'keypoint', only: name, .*`import signjoey`"):
        run("mska", trees.signjoey(root / "b"))


def test_bad_clips_are_listed_and_the_rest_go_on(root):
    good = {"text": "hallo", "gloss": np.nan, "sign": np.ones((4, 8))}
    faults = {
        "has no text": {"text": " "},
        "has no 'sign'": {"sign": None},
        "has no frames": {"sign": np.ones((0, 8))},
        "has 9 features a frame, and others 8": {"sign": np.ones((4, 9))},
        "NaN": {"sign": np.full((4, 8), np.nan)},
        "not (frames, dimensions)": {"sign": np.ones((4, 2, 8))},
        "'gloss' is not text": {"gloss": {}},
        "listed twice": {"name": "../../a"},
    }
    clips = [good | {"name": n} | fault for n, fault in enumerate(faults.values())]
    dump(root / "train.pkl", [good | {"name": "../../a"}, *clips])
    dump(root / "test.pkl", [good | {"name": "../../a"}])
    result = run("signjoey", root)
    assert [clip.id for clip in result.clips] == ["../../a", "test/../../a"]
    assert {clip.source.path.parent.name for clip in result.clips} == {"clips-arrays"}
    assert all(cause in problem for cause, problem in zip(faults, result.problems, strict=True))


def test_a_refused_archive_leaves_nothing_behind(root, tmp_path):
    dump(trees.signjoey(root) / "phoenix14t.pami0.test", [{"sign": Fraction(1, 2)}], gzip.open)
    with pytest.raises(SignloomError, match=r"pami0\.test asks for fractions\.Fraction"):
        run("signjoey", root)
    assert list((tmp_path / "out").iterdir()) == []


def test_a_later_import_changes_no_array_of_an_earlier_one(root):
    first = run("signjoey", trees.signjoey(root / "a")).clips[0].source.path
    dump(root / "b" / "x.train", [trees.labels(FIRST) | {"sign": np.ones((4, 8))}])
    assert run("signjoey", root / "b").clips[0].source.path != first
    np.testing.assert_array_equal(np.load(first), trees.features(FIRST))
    first.write_bytes(b"edited")
    with pytest.raises(UsageError, match="--overwrite"):
        run("signjoey", root / "a")
    assert first.read_bytes() == b"edited"
    with pytest.raises(UsageError, match=r"both a/phoenix14t\.pami0\.train and b/x\.train"):
        run("signjoey", root)
    run("signjoey", root, match="pami0", overwrite=True)
    np.testing.assert_array_equal(np.load(first), trees.features(FIRST))


def test_slrt_labels_keypoints_and_features(root):
    label = {"name": FIRST.name, "gloss": FIRST.gloss, "num_frames": 80}
    dump(root / "csl-daily.train", [label | {"sign": np.zeros(1)}], gzip.open)
    with pytest.raises(SignloomError, match="only placeholders"):
        run("signjoey", root)
    points = dump(root / "keypoints.pkl", {FIRST.name: {"keypoints": trees.wholebody(FIRST)}})
    result = run("signjoey", root, keypoints=points)
    assert read_corpus(result.path).glosses_only
    assert (result.clips[0].source.layout, result.clips[0].source.fps) == ("coco-wholebody-133", 30)
    dump(root / "head" / "dev.pkl", [label | {"sign": trees.features(FIRST)}], gzip.open)
    assert run("signjoey", root / "head").clips[0].source.fps == 7.5


def test_unisign_takes_the_stated_frames_of_the_first_person(root):
    pose = trees.rtmpose(FIRST) | {"start": 2, "end": 5}
    for key in ("keypoints", "scores"):
        pose[key][2:4] = np.concatenate([pose[key][2], 0 * pose[key][2]]), pose[key][3][:0]
    dump(root / "pose_format" / "val" / "1.pkl", pose)
    dump(root / "pose_format" / "test" / "1.pkl", {})
    dump(root / "labels-2000.dev", {"1": {"text": "a", "video_path": "1.mp4"}}, gzip.open)
    expected = trees.wholebody(FIRST)[2:5] / (512, 512, 1)
    expected[1] = 0
    np.testing.assert_array_equal(np.load(run("unisign", root).clips[0].source.path), expected)


def test_csl_news_keeps_its_last_hundredth_for_test(root):
    dump(root / "pose_format" / "a.pkl", trees.rtmpose(FIRST))
    labels = [{"video": f"{n}.mp4", "pose": "a.pkl", "text": "新闻"} for n in range(3)]
    (root / "CSL_News_Labels.json").write_text(json.dumps(labels))
    assert [clip.split for clip in run("unisign", root).clips] == ["train", "train", "test"]


def test_csl_daily_frames_and_its_table_of_labels(root):
    def write_frames(folder, _):
        publisher_trees.write_pictures(folder, "{:06}.jpg", publisher_trees.grey_frames(0)[:2])

    labels = trees.csl_daily(root, write_frames) / "sentence_label"
    clips = run("csl-daily", labels).clips
    assert clips[0].source.path == root / "sentence" / "frames_512x512" / FIRST.name
    (labels / "csl2020ct_v2.pkl").unlink()
    again = run("csl-daily", root).clips
    assert [(c.source, c.text, c.gloss) for c in again] == [
        (c.source, c.text, c.gloss) for c in clips
    ]


def hugs(root, *rows, **options):
    trees.write_rows(root / "train.tsv", [trees.HUGS_HEADER, *rows], "\t")
    result = run("multimodalhugs", root, **options)
    return [(c.source.start_s, c.source.end_s, c.text) for c in result.clips], result


def test_multimodalhugs_times(root):
    trees.write_pose_of(FIRST, root / "a.pose")
    said = 'say "no", then\tgo'
    rows = [("a.pose", 10, 25, "", "", said), ("a.pose", "25.0", "", "", "", "null")]
    rows += [("a.npy", 500, 900, "", "", "cut"), ("Some text", 0, 0, "", "", "no signing")]
    found, result = hugs(root, *rows, ("a.pose", "0E+00", "1.000", "", "", "one or a thousand"))
    assert "line 6: signal_end is '1.000'" in result.problems[1]
    assert found == [
        (0.01, 0.025, " ".join(said.split())),
        (0.025, None, "null"),
        (None, None, "cut"),
    ]
    assert result.clips[2].source.layout == "features"
    assert "line 5: the signal 'Some text' is not a pose" in result.problems[0]
    assert [row[:2] for row in hugs(root, *rows[:2], times_in_frames=True)[0]] == [
        (0.4, 1.0),
        (1.0, None),
    ]


def test_multimodalhugs_languages_are_not_mixed(root):
    rows = [("a.pose", 0, 0, "", "__de__", "Hallo"), ("a.pose", 0, 0, "", "__en__", "Hello")]
    with pytest.raises(UsageError, match=r"several languages \(__de__, __en__\)"):
        hugs(root, *rows)
    assert hugs(root, *rows, language="en")[0] == [(None, None, "Hello")]
