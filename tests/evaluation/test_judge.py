import json

import pytest
from llm_servers import answer
from llm_servers import real_llm as real_llm
from llm_servers import scripted_llm as scripted_llm

from signloom.evaluation.judge import judge_pair, judge_translations
from signloom.llm.client import Llm

MARKS = {
    "right": {"fidelity": 10, "language_quality": 10},
    "fluent": {"fidelity": 2, "language_quality": 8},
    "garbled": {"fidelity": 0, "language_quality": 2},
    "unjudged": {"fidelity": 11, "language_quality": 5},
}


@pytest.fixture
def llm(scripted_llm):
    scripted_llm.respond = lambda data: MARKS[data["translation"]]
    return Llm("judge", scripted_llm.url)


def test_a_failed_judgement_is_counted_not_scored_while_an_empty_translation_earns_0(
    llm, scripted_llm
):
    result = judge_translations(llm, [*MARKS, ""], [["one"] * 5, ["two"] * 5])
    assert (result.fidelity, result.language_quality, result.fluent_but_wrong) == (3, 5, 0.25)
    assert (result.judged, result.failed, result.judge, result.warning) == (4, 1, "judge", None)
    assert 0 <= result.intervals["fidelity"][0] < 3 < result.intervals["fidelity"][1] <= 10
    request = scripted_llm.requests[0]
    assert request.data["references"] == ["one", "two"]
    assert result.prompt == request.body["messages"][0]["content"]


def test_with_no_judgement_there_is_no_mark(llm):
    result = judge_translations(llm, ["unjudged", ""], [["one", "two"]]).as_dict()
    assert (result["fidelity"], result["judged"], result["failed"]) == (None, 0, 1)


def test_it_warns_when_the_judge_wrote_the_paraphrases(llm, capsys):
    assert judge_translations(llm, ["right"], [["one"]], paraphraser="other").warning is None
    warning = judge_translations(llm, ["right"], [["one"]], paraphraser="vendor/Judge").warning
    assert "also wrote" in warning and warning in capsys.readouterr().err


def test_a_judge_that_always_picks_the_first_position_prefers_nobody(llm, scripted_llm):
    scripted_llm.respond = lambda data: {"better": "a"}
    result = judge_pair(llm, ["x", "y", "same"], ["p", "q", "same"], [["1", "2", "3"]])
    assert (result.first, result.second, result.tie) == (0, 0, 1)
    assert result.changed_with_order == 2 and result.within_noise
    orders = sorted(request.data["a"] + request.data["b"] for request in scripted_llm.requests)
    assert orders == ["px", "qy", "xp", "yq"]


def test_a_preference_that_holds_in_both_orders(llm, scripted_llm):
    def prefer_the_reference(data):
        if data["a"] == "unjudged":
            return answer("I cannot say.")
        return {"better": "a" if data["a"] in data["references"] else "b"}

    scripted_llm.respond = prefer_the_reference
    references = [f"sentence {number}" for number in range(13)]
    first = [references[0], "unjudged", *["wrong"] * 11]
    result = judge_pair(llm, first, ["wrong", *references[1:]], [references])
    assert (result.first, result.second, result.tie) == pytest.approx((1 / 12, 11 / 12, 0))
    assert (result.judged, result.failed, result.within_noise) == (12, 1, False)


def test_score_with_a_real_judge(real_llm, cli, tmp_path):
    texts = {"reference": "It rains in the north.", "a": "The sun shines.", "b": "Rain up north."}
    for name, text in texts.items():
        (tmp_path / name).write_text(text + "\n")
    files = [tmp_path / name for name in texts]
    arguments = ["score", *files, "--judge", real_llm.name, "--base-url", real_llm.url]
    run = cli(*arguments, "--json")
    _, second = json.loads(run.stdout)
    assert (second["judgement"]["judged"], second["judgement"]["failed"]) == (1, 0)
    assert 0 <= second["judgement"]["fidelity"] <= 10
    assert (second["preference"]["judged"], second["preference"]["failed"]) == (1, 0)
    assert "4 requests" in run.stderr
    again = cli(*arguments)
    assert "0 requests, 0 tokens in, 0 out, 4 cached" in again.stderr
    assert f"Preference by {real_llm.name}: 1 judged, 0 failed" in again.stdout
