"""The importers on the publishers' own annotation files."""

import pytest

from signloom.corpus.importers import import_corpus
from signloom.corpus.inspection import inspect
from signloom.corpus.split import SplitOptions, choose_split
from signloom.corpus.table import read_corpus


@pytest.fixture(scope="module")
def phoenix(corpora, tmp_path_factory):
    table = tmp_path_factory.mktemp("phoenix") / "clips.csv"
    return import_corpus("phoenix14t", corpora / "phoenix14t" / "annotations", table).path


def test_phoenix_training_split_has_the_published_counts(phoenix):
    train = inspect(phoenix).by_split["train"]
    counts = (train.clips, train.vocabulary, train.singletons, train.unique_sentences)
    assert counts == (7096, 2887, 1077, 6853)


def test_phoenix_signer_folds_have_the_published_sizes(phoenix):
    corpus, dev = read_corpus(phoenix), ["Signer02", "Signer06", "Signer09"]
    for signer, train, test in [(3, 7163, 683), (4, 6639, 1207), (7, 6980, 866), (8, 6880, 966)]:
        split = choose_split(corpus, SplitOptions.of([f"Signer0{signer}"], dev))
        assert [len(part) for part in split.parts.values()] == [train, 411, test]


def test_gsl_lists_untranslated_rows_and_warns_of_the_shared_signer(corpora, tmp_path):
    result = import_corpus("gsl", corpora / "gsl", tmp_path / "clips.csv")
    found = inspect(result.path)
    assert found.splits == {"train": 8821 - 10, "dev": 588 - 1, "test": 881 - 1}
    assert [problem.endswith("has no text") for problem in result.problems] == [True] * 12
    assert "Dev and test share 1 signer (signer3)" in " ".join(found.expectations)


def test_how2sign_rows_with_quotes_are_whole(corpora, tmp_path):
    table = import_corpus("how2sign", corpora / "how2sign", tmp_path / "clips.csv").path
    clips = read_corpus(table).clips
    assert len(clips) == 2357
    assert clips[19].text.endswith('just decide, "You know what?')


def test_dgs_corpus_elan_file(corpora, tmp_path):
    options = {"tier": ["Translation_into_English_A"], "gloss_tier": ["Lexeme_Sign_r_A"]}
    file = corpora / "formats" / "dgs-corpus.eaf"
    clips = import_corpus("elan", file, tmp_path / "clips.csv", video="1a1", **options).clips
    assert (len(clips), clips[0].source.end_s, clips[0].signer) == (33, 3.46, "ber-38")
    assert sum(len(clip.gloss.split()) for clip in clips) == 171
