import json
import subprocess
import sys

import pytest
import tiny_models

from signloom.augment.paraphrase.entailment import Entailment, near_positions_only
from signloom.augment.paraphrase.filters import HIGHEST, LOWEST, Candidate, similarity
from signloom.augment.paraphrase.guard import MeaningGuard
from signloom.errors import SignloomError, UsageError
from signloom.text.language import Languages


def reasons(sentence, paraphrases, entailment):
    guard = MeaningGuard(Languages([sentence]), entailment)
    return guard([Candidate(sentence, text, text) for text in paraphrases])


def test_similarity_is_the_mean_of_four_measures():
    assert similarity("ABCD", " abce") == pytest.approx((3 / 5 + 0 + 3 / 4 + 1 / 3) / 4)


def test_similarity_on_the_phoenix_paraphrases(corpora):
    with (corpora / "phoenix14t" / "paraphrases.jsonl").open(encoding="utf-8") as file:
        entries = list(map(json.loads, file))
    scores = [similarity(each["text"], text) for each in entries for text in each["paraphrases"]]
    below, above = sum(s < LOWEST for s in scores), sum(s > HIGHEST for s in scores)
    assert (len(scores), below, above) == (39_730, 352, 0)


@pytest.mark.parametrize(
    ("sentence", "paraphrase", "reason"),
    [
        ("morgen wird es sehr warm", "Tomorrow it will be very warm.", "language"),
        ("morgen wird es sehr warm", "Morgen werden es dreißig Grad.", "number"),
        ("el lunes vamos al cine", "Iremos al cine el viernes.", "date"),
        ("στρίψτε αριστερά στο φανάρι", "Στο φανάρι στρίψτε δεξιά.", "direction"),
        ("mi hermana vive en lima", "Mi hermana reside en Quito.", "name"),
        ("mi hermana vive en lima", "Mi hermana reside en Lima.", None),
        ("morgen wird es sehr warm", "Morgen wird es nicht warm.", "negation"),
        ("morgen wird es sehr warm", "warm " * 500, "too_long"),
    ],
)
def test_changed_facts_are_caught_where_the_model_is_lenient(sentence, paraphrase, reason):
    assert reasons(sentence, [paraphrase], lambda pairs: [0.8] * len(pairs)) == [reason]


def test_the_real_model_checks_both_directions_and_keeps_its_answers():
    sentence = "Der Laden ist klein und verkauft frisches Brot."
    expected = {
        "Das kleine Geschäft verkauft frisches Brot.": None,
        "Der Laden ist groß und verkauft frisches Brot.": "unsupported",
        "Der Laden ist klein.": "incomplete",
    }
    assert reasons(sentence, expected, Entailment()) == list(expected.values())
    resumed = Entailment()
    resumed._loaded = None
    assert reasons(sentence, expected, resumed) == list(expected.values())


def test_the_model_heeds_the_choice_of_device(monkeypatch, tmp_path):
    monkeypatch.setenv("SIGNLOOM_GUARD_MODEL", str(tmp_path))
    monkeypatch.setenv("SIGNLOOM_DEVICE", "abacus")
    with pytest.raises(UsageError, match="SIGNLOOM_DEVICE is abacus"):
        Entailment()([("It rains.", "It is wet.")])


def test_a_model_that_is_cut_short_is_named(monkeypatch, tmp_path):
    weights = tiny_models.language_model(tmp_path) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:2000])
    monkeypatch.setenv("SIGNLOOM_GUARD_MODEL", str(tmp_path))
    with pytest.raises(SignloomError, match="Cannot load the meaning guard's model"):
        Entailment()([("It rains.", "It is wet.")])


def test_scoring_only_near_positions_changes_nothing():
    import torch
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "hidden_size": 16, "pooler_hidden_size": 16, "intermediate_size": 16}
    config = DebertaV2Config(
        **sizes,
        num_hidden_layers=2,
        num_attention_heads=2,
        relative_attention=True,
        position_buckets=32,
        pos_att_type=["p2c", "c2p"],
        initializer_range=0.5,
    )
    model = DebertaV2ForSequenceClassification(config).eval()
    for length in (5, 25, 40):
        tokens = torch.randint(50, (2, length))
        with near_positions_only(model, length):
            quick = model(tokens).logits
        torch.testing.assert_close(quick, model(tokens).logits)


def test_hugging_face_reports_no_usage(monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_TELEMETRY")
    code = "import signloom, huggingface_hub.constants as c; assert c.HF_HUB_DISABLE_TELEMETRY"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
