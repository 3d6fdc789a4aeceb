from dataclasses import replace

import publisher_trees as trees
import pytest

from signloom.corpus.importers import import_corpus
from signloom.corpus.inspection import inspect
from signloom.corpus.table import read_corpus
from signloom.errors import SignloomError, UsageError


def imported(kind, tmp_path, **options):
    """The clips of a publisher's tree in the order of its sentences, checked to be readable."""
    root = getattr(trees, kind)(tmp_path / "tree")
    result = import_corpus(kind, root, tmp_path / "out" / "clips.csv", **options)
    assert result.problems == result.missing_media == inspect(result.path).problems == []
    assert [replace(clip, line=0) for clip in read_corpus(result.path).clips] == result.clips
    sentences = trees.GERMAN + trees.GREEK + trees.SPANISH + trees.ENGLISH
    return sorted(result.clips, key=lambda clip: sentences.index(clip.text)), result.notes


def test_phoenix14t(tmp_path):
    clips, _ = imported("phoenix14t", tmp_path)
    assert tuple(clip.split for clip in clips) == trees.SPLITS
    assert [clip.source.path.name for clip in clips[:2]] == [clips[0].id, "1"]
    assert (clips[0].signer, clips[0].gloss) == ("Signer01", "MORGEN REGNET ES")


@pytest.mark.parametrize(
    ("dependent", "splits"), [(False, trees.SPLITS), (True, ("test", "dev", "train", "train"))]
)
def test_gsl(tmp_path, dependent, splits):
    clips, _ = imported("gsl", tmp_path, signer_dependent=dependent)
    assert tuple(clip.split for clip in clips) == splits
    assert [clip.signer for clip in clips] == ["signer1", "signer2", "signer3", "signer3"]
    assert {clip.source.fps for clip in clips} == {30}


def test_gsl_glosses_are_never_taken_for_translations(tmp_path):
    trees.gsl(tmp_path)
    with pytest.raises(SignloomError, match=r"does not have the cells id\|text\|gloss"):
        import_corpus("gsl", tmp_path, tmp_path / "t.csv", translations=tmp_path / "GSL-SD-val.txt")


def test_lsat(tmp_path):
    clips, _ = imported("lsat", tmp_path)
    members = [clip.source.member for clip in clips[:2]]
    assert members == ["noticias-1_0.mp4/signer_0", "noticias-1_1.mp4/signer_1"]
    assert {(clip.signer, clip.source.start_s) for clip in clips} == {(None, None)}


def test_lsat_split_keeps_each_video_on_one_side(tmp_path):
    rows = [f"v{i % 20}_{i},hola,v{i % 20},1," for i in range(200)]
    trees.write_lines(
        tmp_path / "meta.csv", ["id,label,video,signers_amount,infered_signer", *rows]
    )

    def sides(seed):
        clips = import_corpus("lsat", tmp_path, tmp_path / f"{seed}.csv", seed=seed).clips
        return {(clip.id.split("_")[0], clip.split) for clip in clips}

    assert sorted(split for _, split in sides(0)) == ["dev"] * 2 + ["test"] * 2 + ["train"] * 16
    assert sides(0) == sides(0) != sides(1)


def test_lsat_can_point_at_the_videos(tmp_path):
    trees.write_video(trees.lsat(tmp_path) / "cuts" / "noticias-1_0.mp4", trees.grey_frames(0))
    result = import_corpus("lsat", tmp_path, tmp_path / "t.csv", use_videos=True)
    assert result.clips[0].source.path == tmp_path / "cuts" / "noticias-1_0.mp4"
    assert result.missing_media == result.clips[1:]


def test_how2sign_times_apply_only_to_full_videos(tmp_path):
    clips, notes = imported("how2sign", tmp_path)
    assert tuple(clip.split for clip in clips) == trees.SPLITS
    assert [clip.signer for clip in clips] == ["1", "2", "3", "4"]
    levels = [(c.source.path.parents[3].name, c.source.start_s, c.source.end_s) for c in clips]
    assert levels == [("video_level", 0.2, 0.6)] * 3 + [("sentence_level", None, None)]
    assert "older times" in notes[0]


def test_nothing_of_the_users_is_overwritten(tmp_path):
    meta, table = trees.lsat(tmp_path) / "meta.csv", tmp_path / "mine.csv"
    table.write_text("path,text\na.mp4,typed by hand\n")
    before = meta.read_bytes(), table.read_bytes()
    with pytest.raises(UsageError, match="is an input"):
        import_corpus("lsat", tmp_path, meta, overwrite=True)
    with pytest.raises(UsageError, match="--overwrite"):
        import_corpus("lsat", tmp_path, table)
    assert (meta.read_bytes(), table.read_bytes()) == before
    import_corpus("lsat", tmp_path, table, overwrite=True)
    assert len(read_corpus(table).clips) == 4


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("phoenix", {}, "Choose from .*phoenix14t, gsl"),
        ("gsl", {"gloss_tier": ["a"]}, "does not take --gloss-tier"),
        ("phoenix14t", {}, "holds no file such as PHOENIX-2014-T.train.corpus.csv"),
    ],
)
def test_wrong_calls(tmp_path, kind, options, message):
    with pytest.raises(SignloomError, match=message):
        import_corpus(kind, tmp_path, tmp_path / "t.csv", **options)


def test_command_writes_the_good_rows_and_lists_the_others(cli, tmp_path):
    lines = ["name|speaker|orth|translation", "a|Signer01|A|hallo", "b|Signer01|B|"]
    trees.write_lines(tmp_path / "PHOENIX-2014-T.dev.corpus.csv", lines)
    result = cli("import", "phoenix14t", tmp_path, "-o", tmp_path / "t.csv", status=1)
    assert "dev.corpus.csv, line 3: b has no text" in result.stderr
    assert "Wrote 1 clip (1 dev)" in result.stdout
    assert "The media of 1 clip is missing" in result.stdout
