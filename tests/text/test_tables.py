import csv
import datetime

import openpyxl
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from signloom.errors import SignloomError
from signloom.text import reading, tables
from signloom.text.reading import read_text
from signloom.text.tables import read_rows, write_table

COLUMNS = ("path", "text")
SENTENCES = (
    st.text(st.sampled_from("aäß語 \"'=+-@,;|\t\n<>"), min_size=1).map(str.strip).filter(bool)
)


def texts(path):
    return [row.cells["text"] for row in read_rows(path, COLUMNS)]


def workbook(path, lines, **far_cells):
    book = openpyxl.Workbook()
    for row in lines:
        book.active.append(row)
    for place, value in far_cells.items():
        book.active[place] = value
    book.save(path)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "sentence", ["Grüße", "süß", "¿Qué año?", "„Ärger“ – 5 €", "it’s", "=+;ß", "plain"]
)
def test_short_files_decode(tmp_path, encoding, sentence):
    text = f"path;text\r\na.mp4;{sentence}\r\n"
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "t.csv") == text


@pytest.mark.parametrize(
    ("encoding", "sentences"),
    [
        ("cp1250", ["Jó idő lesz holnap", "Köszönöm szépen", "Hűvös van"]),
        ("cp1250", ["Zítra bude pršet", "Děkuji", "Dobrý večer"]),
        ("cp1250", ["Jutro będzie deszcz", "Dziękuję"]),
        ("cp1251", ["Доброе утро"]),
        ("cp1252", ["Eine ½ Stunde später", "Im Süden 20 °C"]),
        ("cp1253", ["θέλω να κάνω καταγγελία"]),
        ("cp1254", ["Yarın yağmur yağacak", "Teşekkür ederim"]),
        ("cp1257", ["Rytoj bus šilta", "Ačiū", "Labą dieną"]),
        ("cp850", ["später zwölf Grad im Süden"]),
        ("cp950", ["明天會下雨", "謝謝你的幫忙"]),
        ("cp932", ["明日は雨です"]),
        ("cp949", ["내일 비가 옵니다"]),
        ("gb18030", ["明天会下雨"]),
        ("koi8-r", ["Доброе утро", "Завтра будет дождь"]),
        ("koi8-u", ["Дякую за їжу", "Де є лікар?"]),
        ("iso8859-5", ["Доброе утро"]),
        ("iso8859-7", ["Άλλη μέρα", "ευχαριστώ"]),
        ("euc-jp", ["明日は雨です"]),
        ("mac_roman", ["später zwölf Grad im Süden"]),
    ],
)
def test_code_pages_are_read_and_named(tmp_path, capsys, encoding, sentences):
    text = "path,text\n" + "".join(f"clips/1.mp4,{sentence}\n" for sentence in sentences)
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert texts(tmp_path / "t.csv") == sentences
    assert "save it as UTF-8" in capsys.readouterr().err


@pytest.mark.parametrize(
    "sentences",
    [
        ["A naïve café", "Add ½ cup"],
        ["That is 5 €", "Thank you"],
        ["It’s late", "Good night"],
        ["Ask José", "Good night"],
        ["Où est-il ?", "Ça va"],
        ["La città è bella", "È così"],
        ["São João não", "Amanhã vai chover"],
        ["Blåbær på øya", "Smør"],
        ["Mañana lloverá", "Adiós"],
        ["Die Straße ist naß", "Heute ist es kühl"],
    ],
)
@pytest.mark.parametrize("separator", ",;\t")
def test_a_few_accents_are_windows_1252(tmp_path, sentences, separator):
    rows = [["path", "text", "signer"], *(["clips/001.mp4", text, "ana"] for text in sentences)]
    text = "".join(separator.join(row) + "\r\n" for row in rows)
    (tmp_path / "t.csv").write_bytes(text.encode("cp1252"))
    assert texts(tmp_path / "t.csv") == sentences


def test_a_row_in_another_encoding_is_named(tmp_path):
    (tmp_path / "t.csv").write_bytes("path,text\na,Grüße\n".encode() + "b,café\n".encode("cp1252"))
    with pytest.raises(SignloomError, match="line 3 is not UTF-8"):
        texts(tmp_path / "t.csv")


def test_the_whole_file_decides_its_encoding(tmp_path):
    text = "path,text\n" + "a.mp4,plain words\n" * 20_000 + "b.mp4,Grüße\n"
    for encoding in ("utf-8", "cp1252"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "t.csv") == text


@pytest.mark.parametrize(
    "content",
    [
        'path,text\na,"Hello\nb,fine\nc,6 ft 2"\n',
        'path;text;signer\r\na;"Hello;ana\r\nc;6 ft 2";ben\r\nd;x;ben',
        'text,path\n"Hello,a\n6 ft 2",c\n',
        'path, text\na, "Hello\nb, fine\nc, 6 ft 2"\n',
    ],
)
def test_stray_quotes_do_not_join_rows(tmp_path, content):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(SignloomError, match="line 2: a quote opens here"):
        texts(tmp_path / "t.csv")


def test_a_sentence_on_several_lines_is_one_cell(tmp_path):
    (tmp_path / "t.csv").write_text('path,text\na,"Yes,\nwell, tomorrow"\n')
    assert texts(tmp_path / "t.csv") == ["Yes,\nwell, tomorrow"]


@pytest.mark.parametrize(
    ("rows", "faulty"),
    [
        (["a,Yes, tomorrow,ben", "b,No,ana"], [2]),
        (["b,No,ana", "a,3,5 Grad,ana"], [3]),
        (["b,No,ben,", "a,Yes, tomorrow,ben", "c,Hi,ben,HI"], [3]),
        (["b,No,ana", "c,Hi,ben", 'a,"Yes, tomorrow",ben,YES TOMORROW'], []),
        (["b, No, ana", "c, Hi, ben", "a, Yes, ben, YES"], []),
    ],
)
def test_a_bare_comma_is_named_even_where_the_row_fits_the_header(tmp_path, rows, faulty):
    (tmp_path / "t.csv").write_text("\n".join(["path,text,signer,gloss", *rows]))
    assert [row.line for row in read_rows(tmp_path / "t.csv", COLUMNS) if row.fault] == faulty


@given(st.lists(SENTENCES, min_size=1, max_size=4), st.sampled_from([".csv", ".tsv"]))
def test_written_cells_are_no_formulas_and_read_back(tmp_path_factory, sentences, suffix):
    path = tmp_path_factory.getbasetemp() / f"written{suffix}"
    write_table(path, COLUMNS, [("a.mp4", sentence) for sentence in sentences])
    assert texts(path) == sentences
    with path.open(encoding="utf-8", newline="") as file:
        stored = list(csv.reader(file, delimiter="," if suffix == ".csv" else "\t"))
    assert not any(row[1].startswith(tuple("=+-@")) for row in stored)


@pytest.mark.parametrize("separator", "\t|")
@pytest.mark.parametrize(
    "sentences",
    [
        ['"Stop', 'go on"', "end"],
        ['"Stop," she said.', "end"],
        ['a 2" nail', '"Hello"'],
        ['"Hello"', "one, two"],
        ['"', "end"],
    ],
)
def test_bare_quotes_are_kept(tmp_path, separator, sentences):
    lines = [f"path{separator}text", *(f"a.mp4{separator}{text}" for text in sentences)]
    (tmp_path / "t.tsv").write_text("\n".join(lines))
    assert texts(tmp_path / "t.tsv") == sentences


def test_quotes_that_excel_adds_between_tabs_are_removed(tmp_path):
    (tmp_path / "t.txt").write_text('path\ttext\na.mp4\t"one, two"\nb.mp4\tthree\n')
    assert texts(tmp_path / "t.txt") == ["one, two", "three"]


def test_line_numbers_count_titles_gaps_and_broken_cells(tmp_path):
    (tmp_path / "t.csv").write_text('My corpus\n\npath,text\na,"one\ntwo"\n,\nb,three\npath,text\n')
    assert [row.line for row in read_rows(tmp_path / "t.csv", COLUMNS)] == [4, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "It is empty"),
        ("video,sentence\na,b\n", "names the columns path, text. It starts with 'video,sentence'"),
        ("path,text,Text\na,b,c\n", "two columns named 'text'"),
        ('path,text\na,b\nc,"open\nd,e\n', "line 3: cannot tell where a cell ends"),
        ('[{"path": "a", "text": "b"}]', "one object on each line"),
    ],
)
def test_unreadable_tables_name_the_cause(tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(SignloomError, match=message):
        read_rows(tmp_path / "t.csv", COLUMNS)


def test_every_json_row_has_the_required_cells(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"path": "a", "text": "hi"}\n{"path": "b"}\nbroken\n')
    assert texts(tmp_path / "t.jsonl") == ["hi", "", ""]


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
@pytest.mark.parametrize("nested", [{"en": "hi"}, [{"en": "hi"}]])
def test_a_nested_object_is_no_text_but_may_fill_another_column(tmp_path, suffix, nested):
    path = tmp_path / f"t{suffix}"
    write_table(path, ["path", "text"], [["a", nested]])
    assert "the text is a nested object" in read_rows(path, ["path"])[0].fault
    write_table(path, ["path", "text", "notes"], [["a", '{"a": 1}', nested]])
    [row] = read_rows(path, ["path", "text"])
    assert row.checked() == {"path": "a", "text": '{"a": 1}', "notes": '{"en": "hi"}'}


def test_parquet_text_may_be_stored_as_binary(tmp_path):
    table = pyarrow.table({"path": [b"a.mp4"], "text": ["Grüße".encode()]})
    parquet.write_table(table, tmp_path / "t.parquet")
    assert texts(tmp_path / "t.parquet") == ["Grüße"]


def test_another_kind_of_workbook_names_the_way_out(tmp_path):
    with pytest.raises(SignloomError, match="Save it as xlsx or CSV"):
        texts(workbook(tmp_path / "t.ods", [COLUMNS]))


def test_workbook_cells_become_the_text_that_they_show(tmp_path):
    values = [7, 1.5, "001", datetime.time(0, 0, 1, 500_000), "#DIV/0!"]
    path = workbook(tmp_path / "t.xlsx", [COLUMNS, *(["a", value] for value in values)])
    assert texts(path) == ["7", "1.5", "001", "00:00:01.500000", "#DIV/0!"]


def test_a_cell_merged_downwards_fills_its_rows(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path / "t.xlsx", [COLUMNS, ["a", "hi"], ["b"]]))
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "t.xlsx")
    assert texts(tmp_path / "t.xlsx") == ["hi", "hi"]


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(SignloomError, match="XFD1048576"):
        texts(workbook(tmp_path / "far.xlsx", [COLUMNS], XFD1048576="stray"))
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(reading.MAX_FILE_BYTES + 1)
    with pytest.raises(SignloomError, match="256 MB"):
        texts(tmp_path / "big.csv")
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    (tmp_path / "long.csv").write_text("path,text\n" + "a,b\n" * 3)
    with pytest.raises(SignloomError, match="has 3 rows; the limit is 2"):
        texts(tmp_path / "long.csv")
