import os
from pathlib import Path

from markdown_it import MarkdownIt

from harness.diagnosis.text import diagnose_text
from harness.model import redaction
from harness.model.failures import Failure
from harness.model.outcomes import Case, CaseType, Outcome
from harness.model.verdict import Verdict
from harness.reports import github
from harness.specs.reading.documents import make_spec_error

SAID = "a\r::error::b\n```\n````\n<img src=x> ![](x) | [l](http://x) **b** _i_ @team #1 %0A\n# h"


def make_verdict(**outcomes):
    return Verdict({Case(CaseType.TEST, name): outcome for name, outcome in outcomes.items()})


def fail(summary, *evidence):
    return Outcome(failure=Failure.of("program-error", summary, evidence))


def test_no_test_can_write_to_a_real_summary():
    assert [name for name in os.environ if name.startswith("GITHUB_")] == []


def test_a_pods_text_is_never_markup():
    def list_tags(text):
        verdict = make_verdict(failed=fail(text, text), skipped=Outcome(skip_reason=text))
        blocks = github.render_summary(verdict, None, text, text)
        tokens = MarkdownIt("commonmark").enable("table").parse("\n\n".join(blocks))
        flat = [each for token in tokens for each in (token, *(token.children or ()))]
        return [each.content if each.type == "html_inline" else each.type for each in flat if each.type != "text"]

    assert list_tags(SAID) == list_tags("plain")


def test_an_annotation_is_one_line_and_there_are_at_most_ten():
    verdict = make_verdict(**{f"t,{number}::": fail(f"{number} {SAID}") for number in range(12)})
    lines = "\n".join(github.list_annotations(verdict, github.UserFiles())).splitlines()
    assert len(lines) == 10
    assert lines[0].startswith("::error title=test t%2C0%3A%3A%3A program-error::program-error: 0 a%0A::error::b%0A")
    assert "%250A" in lines[0]


def test_a_secret_is_masked_before_it_is_escaped():
    verdict = make_verdict(failed=fail("it said pa%ss|word-0451"), skipped=Outcome(skip_reason="pa%ss|word-0451"))
    redaction.protect("pa%ss|word-0451")
    written = [*github.list_annotations(verdict, github.UserFiles()), *github.render_summary(verdict, None, "", "r")]
    assert "0451" not in "".join(written)


def test_an_annotation_is_at_the_users_own_line_or_else_at_the_spec():
    Path("src/pkg").mkdir(parents=True)
    for name in ("src/pkg/train.py", "job.yaml"):
        Path(name).touch()
    files = github.UserFiles({"t": Path("job.yaml")}, [Path("src")])

    def place(failure):
        (annotation,) = github.list_annotations(make_verdict(t=Outcome(failure=failure)), files)
        return annotation.split("::")[1].partition(",")[2]

    def crash(file, message):
        log = f'Traceback (most recent call last):\n  File "{file}", line 94, in main\n    f()\nValueError: {message}\n'
        return diagnose_text([log.encode()])

    assert place(crash("/app/pkg/train.py", "see job.yaml:3")) == "file=src/pkg/train.py,line=94"
    assert place(crash("/app/other.py", "x")) == "file=job.yaml"
    Path("my job.yaml").touch()
    assert place(make_spec_error("my job.yaml:7: unknown key", "b").failure) == "file=my job.yaml,line=7"


def test_the_summary_says_what_a_fitted_test_left_untested():
    verdict = make_verdict(t=Outcome(fitted=True, untested=("32 ranks", "queueing")))

    assert "fitted, and not tested: <code>32 ranks, queueing</code>" in github.render_summary(verdict, None, "", "r")[1]


def test_the_summary_keeps_within_the_limit_and_keeps_what_was_there(monkeypatch):
    summary = Path("summary.md")
    summary.write_text(earlier := "x" * (2**20 - 3000))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    github.write_summary(github.render_summary(make_verdict(t=fail("é" * 2000)), None, "", "results"))
    assert summary.stat().st_size <= 2**20
    added = summary.read_text().removeprefix(earlier)
    assert added.startswith("\n## tfjob-harness: the build failed")
    assert "The rest is left out" in added
