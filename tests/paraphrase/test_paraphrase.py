import json

import pytest
from llm_servers import answer, real_llm, scripted_llm  # noqa: F401

from signloom.augment.paraphrase.file import paraphrases_for, read_entries
from signloom.augment.paraphrase.generate import paraphrase
from signloom.errors import SignloomError, UsageError

RAIN, WIND, SNOW = "heute regnet es im norden", "der wind weht schwach", "morgen fällt schnee"
OFFERS = {
    RAIN: [
        "Heute regnet es im Norden.",
        "Im Norden regnet es heute.",
        "Xyz",
        "…",
        "Im Norden, da regnet es heute.",
        "Es regnet heute im Norden.",
        "Heute gibt es im Norden Regen.",
    ],
    WIND: ["Schwach weht der Wind."],
    SNOW: ["Schnee fällt morgen."],
}
KEPT = ["im norden regnet es heute", "im norden da regnet es heute", "es regnet heute im norden"]


@pytest.fixture
def corpus(tmp_path):
    rows = [f"a.pose,{RAIN},ana,train", f"b.pose,{WIND},bo,train", f"c.pose,{SNOW},cy,test"]
    path = tmp_path / "clips.csv"
    path.write_text("\n".join(["path,text,signer,split", *rows]), encoding="utf-8")
    return path


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "source.jsonl"
    lines = [json.dumps({"text": text, "paraphrases": OFFERS[text]}) for text in OFFERS]
    path.write_text("\n".join(lines))
    return path


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.jsonl"


def kept(path):
    return {entry.text: entry.paraphrases for entry in read_entries(path)}


def test_the_first_three_that_pass_are_kept_for_training_sentences(cli, corpus, source, output):
    run = cli("paraphrase", corpus, "-o", output, "--from", source, "--filter", "paper", "--json")
    report = json.loads(run.stdout)
    assert (report["sentences"], report["kept"]) == (2, 4)
    assert report["rejected"] == {"duplicate": 1, "too_different": 1, "empty": 1}
    assert kept(output) == {RAIN: KEPT, WIND: ["schwach weht der wind"]}
    assert {"text": "Xyz", "reason": "too_different"} in read_entries(output)[0].model_dump()[
        "rejected"
    ]


def test_folds_share_a_file_and_training_sees_only_its_own(corpus, source, output):
    for signer in ("cy", "ana"):
        paraphrase(corpus, output, source=source, filter="paper", test_signers=[signer])
    assert kept(output).keys() == OFFERS.keys()
    assert paraphrases_for(output, [RAIN]).by_sentence == {RAIN: KEPT}


def test_a_raw_file_is_brought_to_the_convention(source):
    found = paraphrases_for(source, [f"{WIND} .", "noch ein satz ."])
    assert (found.by_sentence, found.author) == ({f"{WIND} .": ["schwach weht der wind ."]}, None)


def test_any_line_end_is_read_and_an_empty_file_is_refused(source):
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r"))
    assert kept(source) == OFFERS
    source.write_text("")
    with pytest.raises(SignloomError, match="is empty"):
        paraphrases_for(source, [RAIN])


def test_the_users_files_are_never_overwritten(corpus, source, output):
    output.write_bytes(source.read_bytes())
    for path, overwrite in (corpus, True), (source, True), (output, False):
        before = path.read_bytes()
        with pytest.raises(UsageError, match="another output"):
            paraphrase(corpus, path, source=source, filter="paper", overwrite=overwrite)
        assert path.read_bytes() == before


def test_an_edited_file_is_replaced_only_on_request(corpus, source, output, cli):
    paraphrase(corpus, output, source=source, filter="paper")
    output.write_text(edited := output.read_text("utf-8").replace("schwach weht", "sacht"), "utf-8")
    call = "paraphrase", corpus, "-o", output, "--from", source, "--filter=paper"
    assert "--overwrite" in cli(*call, status=2).stderr
    assert output.read_text("utf-8") == edited
    cli(*call, "--overwrite")
    assert kept(output)[WIND] == ["schwach weht der wind"]


def test_two_spellings_of_a_sentence_are_asked_for_once(corpus, output, scripted_llm):  # noqa: F811
    corpus.write_text('path,text\na.pose,"Ja, es regnet."\nb.pose,ja es regnet\n')
    scripted_llm.respond = lambda data: {"paraphrases": ["Ja! Es regnet", "Es regnet, ja."]}
    report = paraphrase(corpus, output, llm="m", base_url=scripted_llm.url, filter="paper")
    assert (report.sentences, len(scripted_llm.requests), report.kept) == (1, 1, 1)
    assert len(paraphrases_for(output, ["Ja, es regnet.", "ja es regnet"]).by_sentence) == 2


def test_a_question_does_not_share_its_statements_paraphrases(corpus, output, scripted_llm):  # noqa: F811
    replies = {"You come.": ["You are coming."], "You come?": ["Are you coming?"]}
    corpus.write_text("path,text\na.pose,You come.\nb.pose,You come?\n")
    scripted_llm.respond = lambda data: {"paraphrases": replies[data["sentence"]]}
    paraphrase(corpus, output, llm="m", base_url=scripted_llm.url, filter="paper")
    assert kept(output) == paraphrases_for(output, list(replies)).by_sentence == replies
    assert paraphrases_for(output, ["you come"]).by_sentence == {"you come": ["you are coming"]}


@pytest.mark.parametrize("question", ["Έρχεσαι;", "你来？", "¿Vienes?"])
def test_a_question_lends_paraphrases_only_to_a_corpus_without_marks(source, question):
    source.write_text(json.dumps({"text": question, "paraphrases": ["other words"]}))
    bare = question.strip(";？¿?")
    assert not paraphrases_for(source, [f"{bare}."]).by_sentence
    assert paraphrases_for(source, [bare]).by_sentence


def test_a_small_table_has_paraphrases_for_all_that_train_learns(corpus, output):
    rows = [f"{n}.pose,line {n},{'test' if n < 5 else 'train'}\n" for n in range(45)]
    corpus.write_text("path,text,split\n" + "".join(rows))
    assert paraphrase(corpus, output, llm="m", dry_run=True).sentences == 40


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "a"}', "line 1: paraphrases"),
        ("text,paraphrase", "line 1: Invalid JSON"),
        ('{"text": "a", "paraphrases": [], "version": 3}', "version 3"),
        ('{"text": "a", "paraphrases": []}', "none of the training sentences"),
    ],
)
def test_a_bad_source_is_named(corpus, source, output, line, message):
    source.write_text(line)
    with pytest.raises(SignloomError, match=message):
        paraphrase(corpus, output, source=source, filter="paper")
    assert not output.exists()


def test_a_second_run_asks_only_for_what_failed(corpus, output, scripted_llm):  # noqa: F811
    def run():
        return paraphrase(corpus, output, llm="m", base_url=scripted_llm.url, filter="paper")

    scripted_llm.respond = lambda data: (
        {"paraphrases": OFFERS[RAIN]} if data["sentence"] == RAIN else answer("no JSON")
    )
    assert run().failed == 1
    assert kept(output) == {RAIN: KEPT, WIND: []}
    scripted_llm.requests.clear()
    scripted_llm.respond = lambda data: {"paraphrases": OFFERS[data["sentence"]]}
    assert run().kept == 4
    assert [request.data for request in scripted_llm.requests] == [{"sentence": WIND}]
    assert paraphrases_for(output, [WIND]).author == "m"


@pytest.mark.parametrize(("texts", "doubt"), [([RAIN] * 10, "GSL"), ([RAIN, WIND], "LSA-T")])
def test_a_dry_run_warns_and_spends_nothing(corpus, output, scripted_llm, texts, doubt):  # noqa: F811
    corpus.write_text("path,text\n" + "".join(f"{n}.pose,{t}\n" for n, t in enumerate(texts)))
    report = paraphrase(corpus, output, llm="m", base_url=scripted_llm.url, dry_run=True)
    assert [doubt in warning for warning in report.warnings] == [True]
    assert report.requests == len(set(texts))
    assert RAIN in report.sample_prompt
    assert not scripted_llm.requests
    assert not output.exists()


def test_a_real_server_gives_paraphrases(corpus, output, real_llm):  # noqa: F811
    corpus.write_text("path,text\na.pose,It is raining today.\nb.pose,The shop is closed.\n")
    report = paraphrase(corpus, output, llm=real_llm.name, base_url=real_llm.url, filter="paper")
    assert report.failed < report.sentences == 2
    assert report.kept + sum(report.rejected.values()) > 0
    assert real_llm.name in {entry.llm for entry in read_entries(output)}


def test_an_unusable_row_is_a_failure_but_the_rest_is_saved(corpus, source, output, cli):
    corpus.write_text(corpus.read_text("utf-8") + "\nd.pose,,ana,train", encoding="utf-8")
    cli("paraphrase", corpus, "-o", output, "--from", source, "--filter=paper", status=1)
    assert kept(output)[RAIN] == KEPT
