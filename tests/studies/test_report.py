import csv
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from chromium import OFFLINE
from llm_servers import answer
from llm_servers import scripted_llm as scripted_llm

import signloom
from signloom.errors import SignloomError
from signloom.evaluation.metrics import METRICS
from signloom.evaluation.scores import score_sentences
from signloom.llm.client import Llm
from signloom.studies import report
from signloom.studies.design import Design, Publication, load_design
from signloom.studies.results import Outcome, Results, Translation
from signloom.studies.tables import judge_table, main_tables, new_sentences, seen_and_unseen

DESIGN = Design(conditions={"base": {}, "new": {}})
WRONG = "nothing like that at all"
MARKUP = r'=1+1 <script>document.title="x"</script> | *a* [b](c) $\input{d}$ 5% & {{ 7*7 }}'


def sentence(number):
    return f"tomorrow it will rain in valley {number}"


def outcome(condition, fold, seed, right, clips=40, seen_right=None):
    """The first `right` clips are translated perfectly, and the first ten are in training."""
    rows = [
        Translation(
            f"{fold}-{n}",
            fold,
            sentence(n),
            sentence(n) if n < right else WRONG,
            False,
            n < 10,
            False,
        )
        for n in range(clips)
    ]
    if seen_right is not None:
        seen = outcome(condition, "trained", seed, seen_right).translations
        rows += [replace(row, seen_signer=True, kept_back=True) for row in seen]
    curves = [{"step": 5, "train_translation": 2.0}]
    return Outcome(condition, fold, seed, rows, curves, None, [], 1.0)


def results(outcomes, design=DESIGN, publication=None):
    return Results(design, outcomes, publication)


def cells(table, column):
    return {(row["Fold"], row["Condition"]): row[column] for row in table.rows}


def test_the_average_is_the_mean_of_folds_and_the_spread_is_over_seeds():
    runs = [("a", 0, 10, 40), ("a", 1, 30, 40), ("b", 0, 10, 10), ("b", 1, 10, 10)]
    (scores,) = main_tables(results([outcome("base", *run, seen_right=0) for run in runs]))
    rouge = cells(scores, "ROUGE-L")
    assert str(rouge["a", "base"]) == "50.00 ± 35.36"
    assert str(rouge["b", "base"]) == "100.00 ± 0.00"
    assert str(rouge["Average", "base"]) == "75.00 ± 17.68"
    assert str(cells(scores, "Exact")["a", "base"]) == "50.00 ± 35.36"


def test_a_change_is_that_of_the_paired_bootstrap_and_only_on_shared_folds(tmp_path):
    base, new = outcome("base", "a", 0, 10), outcome("new", "a", 0, 25)
    scores, changes = main_tables(results([base, outcome("base", "b", 0, 40), new]))
    assert ("Average", "new") not in cells(scores, "BLEU-4")
    (row,) = changes.rows
    files = [tmp_path / name for name in ("reference", "base", "new")]
    for file, run in zip(files, (outcome("perfect", "a", 0, 40), base, new), strict=True):
        file.write_text("\n".join(clip.hypothesis for clip in run.translations))
    expected = signloom.score(files[0], files[1:])[1].comparison["bleu4"]
    assert row["BLEU-4 change"].value == pytest.approx(expected.difference)
    assert (row["95% from"].value, row["p"].value) == pytest.approx(
        (expected.low, expected.p_value)
    )
    assert (row["Fold"], row["Verdict"]) == ("a", "better with this seed")


@pytest.mark.parametrize(
    ("base", "new", "verdict"),
    [
        ((10, 11), (30, 31), "better"),
        ((30, 31), (10, 11), "worse"),
        ((2, 22), (12, 32), "within the noise"),
    ],
)
def test_a_difference_that_seeds_could_make_is_called_noise(base, new, verdict):
    runs = [outcome("base", "a", seed, right) for seed, right in enumerate(base)]
    runs += [outcome("new", "a", seed, right) for seed, right in enumerate(new)]
    assert main_tables(results(runs))[1].rows[0]["Verdict"] == verdict


def test_scores_by_seen_signer_and_by_new_sentence():
    design = DESIGN.model_copy(update={"metric": "rouge_l"})
    found = results([outcome("base", "a", 0, 16, seen_right=36)], design)
    (row,) = seen_and_unseen(found).rows
    assert [str(row[c]) for c in ("Seen", "Unseen", "Gap")] == ["90.00", "40.00", "-50.00"]
    assert row["Verdict"] == "worse with this seed"
    (row,) = new_sentences(found).rows
    assert [str(cell) for cell in row.values()][2:] == ["40", "40.00", "30", "20.00"]


def test_runs_are_scored_on_the_clips_that_all_could_read():
    runs = [outcome("base", "a", 0, 20), outcome("new", "a", 0, 20, clips=20)]
    assert {c.value for c in cells(main_tables(results(runs))[0], "ROUGE-L").values()} == {100}


def test_the_papers_full_stop_is_added_to_both_sides():
    run = outcome("base", "a", 0, 10)
    hypotheses = [f"{clip.hypothesis} ." for clip in run.translations]
    expected = score_sentences(hypotheses, [[f"{sentence(n)} ." for n in range(40)]], "none")
    statistics = Results(DESIGN, [run], Publication(source="", ending=" .", figures={}), "none")
    assert statistics.scores("base", ["a"])[0, list(METRICS).index("rouge_l")] == pytest.approx(
        expected.rouge_l
    )
    assert expected.rouge_l > 30 and "tok:none" in statistics.signature


def test_a_published_average_stands_only_beside_all_the_papers_folds():
    design = load_design("sdda")

    def published(*signers):
        runs = [outcome("sdda", f"signer-{number}", 0, 1, clips=2) for number in signers]
        table = main_tables(results(runs, design, design.published["phoenix14t"]))[0]
        return [cell and cell.value for cell in cells(table, "Published BLEU-4").values()]

    assert published(3, 4, 7, 8) == [21.81, 20.89, 27.77, 17.16, 21.43]
    assert published(3, 4) == [None, 20.89, 27.77]


def test_a_judge_that_fails_on_every_pair_is_an_error(scripted_llm):
    marks = {"fidelity": 5, "language_quality": 5}
    scripted_llm.respond = lambda data: marks if "translation" in data else answer("Both!")
    found = results([outcome("base", "a", 0, 0, clips=2), outcome("new", "a", 0, 1, clips=2)])
    with pytest.raises(SignloomError, match="no usable judgement of new against base on a"):
        judge_table(found, Llm("judge", scripted_llm.url))


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    """A report in which the title, a label, the signer, the ids and the sentences are markup."""
    folder = tmp_path_factory.mktemp("report")
    design = Design(title=MARKUP, conditions={"base": {"label": MARKUP}})
    clip = Translation(MARKUP, MARKUP, MARKUP, MARKUP, False, False, False)
    run = replace(outcome("base", MARKUP, 0, 0), translations=[clip])
    report.claim_folder(folder)
    report.write_report(folder, results([run], design), MARKUP, [MARKUP])
    return folder


def test_markup_stays_text_in_the_page_and_in_markdown(marked_up):
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("commonmark").enable("table")
    pages = (
        (marked_up / "report.html").read_text("utf-8"),
        markdown.render((marked_up / "tables.md").read_text("utf-8")),
    )
    for page in pages:
        parser, tags, texts = HTMLParser(), [], []
        parser.handle_starttag = lambda tag, attributes, tags=tags: tags.append(tag)
        parser.handle_data = texts.append
        parser.feed(page)
        assert not {"script", "a", "em"} & set(tags)
        assert texts.count(MARKUP) >= 6


def test_markup_stays_text_in_csv_and_latex(marked_up):
    for path in marked_up.rglob("*.csv"):
        found = [cell for row in csv.reader(path.read_text("utf-8").splitlines()) for cell in row]
        assert f"'{MARKUP}" in found and MARKUP not in found
    lines = (marked_up / "tables.tex").read_text("utf-8").splitlines()
    latex = "\n".join(line for line in lines if not line.startswith("%"))
    assert r"\$\textbackslash{}input\{d\}\$ 5\% \& \{\{" in latex and r"\input" not in latex


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


def test_a_browser_shows_the_page_with_no_other_file(marked_up, browser):
    page, asked = browser.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((marked_up / "report.html").as_uri())
    assert page.title() == page.inner_text("#examples .reference td") == MARKUP
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True]
    assert [url for url in asked if not url.startswith("data:")] == [page.url]


def test_the_widest_report_fits_a_phone_and_a_page_and_has_a_dark_theme(browser, tmp_path):
    design = load_design("sdda")
    runs = [
        outcome(condition, "signer-4", seed, 1 + seed, clips=4, seen_right=9)
        for condition in ("mmtlb", "sdda", "no-discriminator")
        for seed in (0, 1)
    ]
    found = results(runs, design, design.published["phoenix14t"])
    report.write_report(tmp_path, found, "a-very-long-name" * 9, [])
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    page.click("summary >> nth=0")
    right_edge = """Math.max(...[...document.querySelectorAll("main *")]
        .map(each => each.getBoundingClientRect().right), document.body.scrollWidth)"""
    backgrounds = []
    for width, media in (360, "screen"), (897, "screen"), (1100, "screen"), (680, "print"):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media, color_scheme="dark")
        assert page.evaluate(right_edge) <= width
        backgrounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert backgrounds[-2:] == ["rgb(21, 24, 28)", "rgb(255, 255, 255)"]
    assert page.evaluate("document.querySelector('#runs').checkVisibility()")
