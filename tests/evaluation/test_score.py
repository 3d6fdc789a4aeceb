import json
import subprocess
import sys
import unicodedata

import pytest
from llm_servers import answer
from llm_servers import scripted_llm as scripted_llm

from signloom.errors import SignloomError, UsageError
from signloom.evaluation.score import score
from signloom.evaluation.scores import score_sentences

REFERENCE = ["im süden bleibt es kühl", "null", "morgen regnet es im norden", "gute nacht"]
HYPOTHESIS = ["im süden ist es kühl", "", "morgen regnet es im osten", ""]


def text_of(lines):
    return "".join(line + "\n" for line in lines)


@pytest.fixture
def write(tmp_path):
    def write_file(name, lines):
        (tmp_path / name).write_text(text_of(lines), encoding="utf-8")
        return tmp_path / name

    return write_file


def test_the_figures_in_signjoeys_own_logs(corpora, cli):
    files = [corpora / "scored" / f"{name}.txt" for name in ("signjoey-a", "signjoey-b")]
    run = cli("score", corpora / "scored/reference.txt", *files, "--tokenize", "none", "--json")
    results = json.loads(run.stdout)
    figures = [[round(r[m], 2) for m in ("bleu1", "bleu4", "chrf", "rouge_l")] for r in results]
    assert figures == [[45.74, 20.18, 44.04, 45.67], [45.35, 20.32, 43.20, 45.77]]
    assert results[1]["comparison"]["bleu4"]["within_noise"] is True
    assert run.stderr == ""


SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "nfd": lambda text: unicodedata.normalize("NFD", text).encode(),
    "separators": lambda text: text.replace(" es ", "\u2028es\x85").replace(" im", "\fim").encode(),
    "blank end": lambda text: (text + "\n \n").encode(),
    "no last newline": lambda text: text.replace("nacht\n", "nacht").encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("changed", [0, 1])
def test_files_as_people_save_them(write, form, changed):
    files = [write("reference", REFERENCE), write("hypothesis", HYPOTHESIS)]
    files[changed].write_bytes(SAVED_AS[form](text_of([REFERENCE, HYPOTHESIS][changed])))
    (result,) = score(*files)
    assert result.sentences == 4
    assert result.as_dict().items() >= score_sentences(HYPOTHESIS, [REFERENCE]).as_dict().items()


def test_a_system_that_says_nothing_scores_0(write):
    (result,) = score(write("reference", REFERENCE), write("silent", [""] * 4))
    assert (result.bleu1, result.bleu4, result.chrf, result.rouge_l) == (0, 0, 0, 0)


@pytest.mark.parametrize("lines", [HYPOTHESIS[:3], [*HYPOTHESIS, "more"], []])
def test_files_of_different_length_are_named(write, lines):
    reference, other = write("reference", REFERENCE), write("other", lines)
    message = f"other has {len(lines)} lines, but .*reference has 4"
    with pytest.raises(SignloomError, match=message):
        score(reference, [reference, other])
    with pytest.raises(SignloomError, match=message):
        score(reference, reference, more_references=[other])


def test_an_extra_line_is_not_hidden_by_a_blank_at_the_end_of_the_references(write):
    with pytest.raises(SignloomError, match="has 5 lines"):
        score(write("reference", [*REFERENCE, ""]), write("shifted", ["title", *REFERENCE]))


def test_wrong_calls(write, scripted_llm):
    reference = write("reference", REFERENCE)
    with pytest.raises(SignloomError, match="empty has no sentences"):
        score(write("empty", [""]), reference)
    with pytest.raises(SignloomError, match="absent"):
        score(reference, reference.with_name("absent"))
    with pytest.raises(UsageError, match="needs --judge"):
        score(reference, reference, base_url=scripted_llm.url)


def test_the_command_takes_more_references_and_calls_noise_noise(write, cli):
    reference, other = write("reference", REFERENCE), write("[b]other", HYPOTHESIS)
    printed = cli("score", reference, reference, other, "--reference", other).stdout
    assert f"{other} (4 sentences)" in printed and "nrefs:var" in printed
    assert "BLEU-4   100.00  100.00 to 100.00" in printed
    assert printed.count("within the noise") == 7


def test_a_judge_that_fails_throughout_is_an_error_after_the_other_scores(write, cli, scripted_llm):
    scripted_llm.respond = lambda data: answer("Nice work!")
    files = [write("reference", REFERENCE), write("hypothesis", HYPOTHESIS)]
    run = cli("score", *files, "--judge", "judge", "--base-url", scripted_llm.url, status=1)
    assert "BLEU-4" in run.stdout and "0 judged, 2 failed" in run.stdout
    assert "no usable judgement" in run.stderr


def test_a_judge_that_fails_on_every_pair_is_an_error_too(write, cli, scripted_llm):
    marks = {"fidelity": 5, "language_quality": 5}
    scripted_llm.respond = lambda data: marks if "translation" in data else answer("Both!")
    reference, other = write("reference", REFERENCE), write("other", HYPOTHESIS)
    options = "--judge", "judge", "--base-url", scripted_llm.url
    run = cli("score", reference, reference, other, *options, status=1)
    assert "Preference by judge: 0 judged, 4 failed" in run.stdout
    assert f"judge gave no usable judgement of {other} against {reference}." in run.stderr


def test_the_command_loads_no_heavy_library(write):
    reference = write("reference", REFERENCE)
    command = [sys.executable, "-X", "importtime", "-m", "signloom", "score", reference, reference]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "sacrebleu" in loaded
    assert not loaded & {"torch", "openai", "scipy", "transformers"}
