import csv
import json
import unicodedata
from contextlib import suppress
from dataclasses import replace

import openpyxl
import pyarrow
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pyarrow import parquet

from signloom.corpus.clip import Clip
from signloom.corpus.row import parse_seconds
from signloom.corpus.sentences import read_sentences
from signloom.corpus.table import read_corpus, write_corpus
from signloom.errors import SignloomError
from signloom.media.source import Crop, Source
from signloom.text.tables import write_table

HEADER = ["path", "text", "signer", "split", "start", "end"]
ROWS = [
    ["a.mp4", "Grüße, schöne; Welt", "001", "train", "1.5", "3"],
    ["b.mp4", "null", "NA", "val", "0,25", "00:01:01.500"],
    ["c.mp4", 'None "NA"', "None", "Test", "", ""],
]


def expected(folder):
    return [
        Clip("a.mp4@1.500-3.000", Source(folder / "a.mp4", 1.5, 3), ROWS[0][1], "", "001", "train"),
        Clip("b.mp4@0.250-61.500", Source(folder / "b.mp4", 0.25, 61.5), "null", "", "NA", "dev"),
        Clip("c.mp4", Source(folder / "c.mp4"), 'None "NA"', "", "None", "test"),
    ]


def clips_of(path):
    corpus = read_corpus(path)
    assert corpus.problems == []
    return [replace(clip, line=0) for clip in corpus.clips]


def table(folder, *lines):
    (folder / "t.csv").write_text("\n".join(lines), encoding="utf-8")
    return folder / "t.csv"


@given(
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    respell=st.sampled_from([str, str.title, " {} ".format, str.upper]),
    title=st.sampled_from([[], [["Wetter, März"], []]]),
    order=st.permutations(range(len(HEADER))),
    gap=st.sampled_from([[], [[]], [[""] * len(HEADER)]]),
)
def test_every_way_of_saving_gives_the_same_corpus(
    tmp_path_factory, separator, encoding, line_end, quoting, respell, title, order, gap
):
    assume((encoding, line_end) != ("cp1252", "\r"))  # Only a Mac ends lines so, in its code page.
    path = tmp_path_factory.getbasetemp() / "saved.csv"
    header, *rows = ([row[i] for i in order] for row in [list(map(respell, HEADER)), *ROWS])
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=line_end, quoting=quoting)
        writer.writerows([*title, header, rows[0], *gap, *rows[1:], *gap])
    assert clips_of(path) == expected(path.parent)


def test_workbooks_and_json_lines_give_the_same_corpus(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [["Title"], [], HEADER, *ROWS]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    records = (json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS)
    (tmp_path / "t.jsonl").write_text("\n".join(records))
    assert clips_of(tmp_path / "t.xlsx") == clips_of(tmp_path / "t.jsonl") == expected(tmp_path)


@given(st.text(st.sampled_from('ab1.,;:"\t\n\r|{\\/\0é')), st.binary(max_size=4))
def test_any_content_gives_a_corpus_or_a_message(tmp_path_factory, body, tail):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    path.write_bytes(f"path,text,start,end,fps,crop\n{body}".encode() + tail)
    with suppress(SignloomError):
        corpus = read_corpus(path)
        assert all(clip.label and clip.source.path.is_absolute() for clip in corpus.clips)
        assert len({clip.id for clip in corpus.clips}) == len(corpus.clips)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,,hi", "no path"),
        ("x,b.mp4, ", "b.mp4 has no text"),
        ("one,b.mp4,hi", "the id 'one' repeats that of line 2"),
        ("x,https://example.org/b.mp4,hi", "network address"),
        ("x,\\\\server\\b.mp4,hi", "network address"),
        ("x,live.M3U8,hi", "playlist"),
        ("x,b.mp4,hi,soon", "'soon' is not a time"),
        ("x,b.mp4,hi,3,2", "ends at 2 s, not after its start at 3 s"),
        ("x,b.mp4,hi,,,holdout", "the split 'holdout'"),
        ("x,b.mp4,hi,,,,0", "the frame rate '0'"),
        ("x,b.mp4,hi,,,,,1 2 3", "the crop '1 2 3'"),
        ("x,b.mp4,hi, you,,,,,", "9 cells and the header 8"),
        ("x,b.mp4,#NAME?", "spreadsheet's error"),
        ("x,b.mp4,hi\0", "control character"),
        ("x,b.mp4," + "a" * 10_001, "over 10,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_row_is_listed_and_the_others_stay(tmp_path, row, message):
    header = "id,path,text,start,end,split,fps,crop"
    corpus = read_corpus(table(tmp_path, header, "one,a.mp4,hi", row, "two,c.mp4,hi"))
    assert [clip.id for clip in corpus.clips] == ["one", "two"]
    [problem] = corpus.problems
    assert problem.line == 3
    assert message in problem.message


def test_paths_typed_on_another_system_are_found(tmp_path):
    video = tmp_path / "Día 1" / unicodedata.normalize("NFD", "señal.MP4")
    video.parent.mkdir()
    video.touch()
    [clip] = clips_of(table(tmp_path, "path,text", "día 1\\señal.mp4,sen\u0303al"))
    assert clip.source.path.samefile(video)
    assert (clip.id, clip.text) == ("día 1/señal.mp4", "se\xf1al")


def test_rows_that_share_a_file_get_ids_whatever_their_order(tmp_path):
    rows = ["a.mp4,hello", "a.mp4,hi"]
    forward = clips_of(table(tmp_path, "path,text", *rows))
    assert forward == clips_of(table(tmp_path, "path,text", *rows[::-1]))[::-1]
    assert len({clip.id for clip in forward}) == 2


def test_a_signer_typed_in_two_cases_is_one_signer(tmp_path):
    path = table(tmp_path, "path,text,signer", "a,hi,ana", "b,hi,Ana", "c,hi,Ana", "d,hi,")
    assert [clip.signer for clip in clips_of(path)] == ["Ana", "Ana", "Ana", None]


def test_a_column_that_was_probably_meant_is_mentioned(tmp_path, capsys):
    read_corpus(table(tmp_path, "path,text,Start Time,notes", "a.mp4,hi,3,x"))
    message = "t.csv: the column 'start_time' is ignored. To use it, name it start.\n"
    assert capsys.readouterr().err == message


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("signal_start", ["0", "3000"]),
        ("Begin Time", ["0", "1"]),
        ("von", ["0:01.5", "0:03"]),
        ("when", ["0-3 s", "3-6 s"]),
    ],
)
def test_spans_under_another_name_are_not_taken_for_the_whole_file(tmp_path, name, values):
    path = table(tmp_path, f"path,text,{name}", f"a.mp4,hi,{values[0]}", f"a.mp4,bye,{values[1]}")
    with pytest.raises(SignloomError, match=f"lines 2 and 3 .* differ in '{name.lower()[:3]}"):
        read_corpus(path)


def test_starts_without_ends_are_not_taken_for_the_rest_of_the_file(tmp_path):
    with pytest.raises(SignloomError, match="no end"):
        read_corpus(table(tmp_path, "path,text,start,length", "a.mp4,hi,0,3", "a.mp4,bye,3,3"))


def test_numbers_that_are_no_times_leave_one_clip_with_several_translations(tmp_path):
    header = ",path,text,translator,sentence_id,date"
    rows = ["0,a.mp4,hi,1,17,2020-01-01", "1,b.mp4,no,1,20,", "2,a.mp4,hello,2,230,2020-02-01"]
    assert len(clips_of(table(tmp_path, header, *rows))) == 3


def test_a_duration_ends_a_span_and_only_describes_a_whole_clip(tmp_path):
    rows = "a.mp4,hi,0,3", "a.mp4,bye,3,0:02.5", "b.mp4,no,,75"
    clips = clips_of(table(tmp_path, "path,text,start,duration", *rows))
    assert [(c.source.start_s, c.source.end_s) for c in clips] == [(0, 3), (3, 5.5), (None, None)]


@pytest.mark.parametrize("name", ["set", "Subset", "Teil"])
def test_a_split_and_a_frame_rate_under_other_names_are_read(tmp_path, name):
    path = table(tmp_path, f"path,text,{name},Frame Rate", "a,hi,train,30", "b,ho,Test,12.5")
    assert [(c.split, c.source.fps) for c in clips_of(path)] == [("train", 30), ("test", 12.5)]


@pytest.mark.parametrize(
    ("name", "first", "second", "holds_times"),
    [
        ("t0", "0", "1", True),
        ("span", '"[0.0, 1.5]"', '"[1.5, 3]"', True),
        ("when", "1m30s", "2m 5s", True),
        ("tc", "00:00:01;12", "00:00:04;02", True),
        ("date", "2024.01.02", "2024.01.03", False),
        ("annotator", "3", "17", False),
        ("mt_score", "0.91", "0.8", False),
        ("", "0", "5", False),
    ],
)
def test_times_are_told_from_other_numbers(tmp_path, name, first, second, holds_times):
    path = table(tmp_path, f"{name},path,text", f"{first},a.mp4,hi", f"{second},a.mp4,hello")
    if holds_times:
        with pytest.raises(SignloomError, match=f"differ in '{name}'"):
            read_corpus(path)
    else:
        assert len(clips_of(path)) == 2


def test_unknown_parts_in_a_set_column_are_named(tmp_path):
    path = table(tmp_path, "path,text,set", "a.mp4,hi,train", "b.mp4,ho,eval", "c.mp4,ha,eval")
    assert [problem.line for problem in read_corpus(path).problems] == [3, 4]


def test_columns_that_other_tools_add_do_not_spoil_a_row(tmp_path):
    rows = "a.mp4,hi,valid,30000/1001", "b.mp4,ho,valid,25 fps", "c.mp4,ha,invalid,25/1"
    clips = clips_of(table(tmp_path, "path,text,status,frame_rate", *rows))
    assert [clip.split for clip in clips] == [None] * 3
    assert [clip.source.fps for clip in clips] == [30000 / 1001, 25, 25]


def test_two_columns_of_splits_are_refused_by_name(tmp_path):
    with pytest.raises(SignloomError, match="'fold1', 'fold2'"):
        read_corpus(table(tmp_path, "path,text,fold1,fold2", "a,hi,train,test"))


@pytest.mark.parametrize("header", ["path,gloss", "path,Glosses,text"])
def test_glosses_without_text(tmp_path, header):
    corpus = read_corpus(table(tmp_path, header, "a.mp4,RAIN", "a.mp4,SNOW", "b.mp4,"))
    assert corpus.glosses_only
    assert [(clip.text, clip.label) for clip in corpus.clips] == [("", "RAIN"), ("", "SNOW")]
    assert list(map(str, corpus.problems)) == ["line 4: b.mp4 has no gloss"]
    write_corpus(tmp_path / "clips.csv", corpus.clips)
    assert read_corpus(tmp_path).clips == corpus.clips


def test_text_under_another_name_does_not_pass_for_glosses_alone(tmp_path):
    with pytest.raises(SignloomError, match="column 'translation'"):
        read_corpus(table(tmp_path, "path,gloss,translation", "a.mp4,RAIN,It rains."))


def test_a_table_without_text_comes_back_with_its_own_columns(tmp_path):
    path = table(tmp_path, "Path;My Notes;confidence", "a.mp4;=x;high", ";no clip;")
    corpus = read_corpus(path, labelled=False)
    added = {"text": {clip.line: "hi" for clip in corpus.clips}, "confidence": {2: 0.5}}
    write_table(tmp_path / "out.csv", *corpus.table.with_columns(added))
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "Path,My Notes,confidence,text,confidence_2",
        "a.mp4,'=x,high,hi,0.5",
        ",no clip,,,",
    ]


def test_parquet_cells_of_any_type(tmp_path):
    columns = {"Path": ["a", "b"], "text": ["hi", "'-3"], "gloss": [["A", "B"], None]}
    columns |= {"signer": [1.0, float("nan")], "start": [0.5, None]}
    parquet.write_table(pyarrow.table(columns), tmp_path / "t.parquet")
    found = [
        (c.text, c.gloss, c.signer, c.source.start_s) for c in clips_of(tmp_path / "t.parquet")
    ]
    assert found == [("hi", "A B", "1", 0.5), ("'-3", "", None, None)]
    (tmp_path / "t.parquet").write_text("path,text")
    with pytest.raises(SignloomError, match="cannot be read as Parquet"):
        read_corpus(tmp_path / "t.parquet")


@pytest.mark.parametrize(
    ("name", "content", "wanted"),
    [
        ("s.txt", 'Call, text, or go\n\nText\n"Hi"\nhi!', ["Call, text, or go", "Text", '"Hi"']),
        ("s.txt", "It rains.\tRAIN\r\nBye\r\n", ["It rains.|RAIN", "Bye"]),
        ("s.txt", "My list\nText;Gloss\nIt rains.;RAIN\nBye;", ["It rains.|RAIN", "Bye"]),
        ("s.csv", 'Sentence\n"Yes, now"\nText', ["Yes, now", "Text"]),
        ("s.csv", '"Yes, now"\nNo, later\n', ["Yes, now", "No, later"]),
        ("s.csv", "My list\n\nText\nYes", ["Yes"]),
        ("s.csv", "My list;\nBy Ana;\nno;text\n1;Yes", ["Yes"]),
        ("s.csv", "Yes\nNo\ntext\nBye", ["Yes", "No", "text", "Bye"]),
        ("s.csv", 'Yes\n"Call, text, or go"\nBye', ["Yes", "Call, text, or go", "Bye"]),
        ("s.txt", "Yes\tYES\nWrite\tTEXT\nNo\tNO", ["Yes|YES", "Write|TEXT", "No|NO"]),
        ("s.txt", "```text\nYes\n```\n", ["Yes"]),
        ("s.tsv", "gloss\nRAIN", ["|RAIN"]),
    ],
)
def test_lists_of_sentences(tmp_path, name, content, wanted):
    (tmp_path / name).write_text(content)
    found = read_sentences(tmp_path / name)
    assert [f"{each.text}|{each.gloss}".rstrip("|") for each in found] == wanted


def test_columns_win_over_options(tmp_path):
    path = table(tmp_path, "path,text,layout,fps", "a.npy,hi,holistic-75,15", "b.npy,ho,,")
    sources = [clip.source for clip in read_corpus(path, "holistic-543", 30).clips]
    assert [(s.layout, s.fps) for s in sources] == [("holistic-75", 15), ("holistic-543", 30)]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "elsewhere/t.jsonl", "t.parquet"])
def test_a_written_table_reads_back(tmp_path, name):
    source = Source(tmp_path / "-x.h5", 1e-5, 0.1 + 0.2, Crop(1, 2, 3, 4), 29.97, "lsat-543", "m/0")
    clips = [*expected(tmp_path), Clip("-x", source, '=SUM(A1) <script> --> "a"', "@A B", "+1")]
    write_corpus(tmp_path / name, clips)
    assert clips_of(tmp_path / name) == clips
    assert str(tmp_path) not in (tmp_path / name).read_text("latin-1")


@given(st.integers(0, 99 * 3_600_000), st.sampled_from(".,"))
def test_every_spelling_of_a_time_agrees(ms, mark):
    seconds, fraction = ms // 1000, f"{mark}{ms % 1000:03}"
    spellings = [
        f"{seconds}{fraction}",
        f"{seconds // 60}:{seconds % 60:02}{fraction}",
        f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}",
    ]
    assert {parse_seconds(spelling) for spelling in spellings} == {ms / 1000}


@pytest.mark.parametrize(
    "text", ["-1", "nan", "inf", "1,204.75", "0:61", "1:60:00", "0:0:1:12", ""]
)
def test_what_is_no_time_is_refused(text):
    with pytest.raises(ValueError, match="not a time"):
        parse_seconds(text)


def test_a_question_and_its_statement_are_two_sentences_of_a_list(tmp_path):
    (tmp_path / "list.txt").write_text("You come.\nYou come?\nyou come\n", "utf-8")
    found = read_sentences(tmp_path / "list.txt")
    assert [sentence.text for sentence in found] == ["You come.", "You come?"]


def test_a_failed_lookup_is_no_signer(tmp_path):
    (tmp_path / "t.csv").write_text("path,text,signer\na.mp4,Hi,#N/A\n")
    [problem] = read_corpus(tmp_path / "t.csv").problems
    assert "spreadsheet's error for its signer" in problem.message


def test_a_path_that_a_table_cannot_hold_is_refused(tmp_path):
    with pytest.raises(SignloomError, match="not UTF-8"):
        write_corpus(tmp_path / "t.csv", [Clip("a", Source(tmp_path / "caf\udce9.mp4"), "Hi")])
