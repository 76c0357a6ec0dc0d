"""Shared marking, from the markers' pages to the gradebook."""

import csv
import json
import re

import pytest
from booktools.browser import chromium
from playwright.sync_api import expect
from tests.normgrade.course.notebooks import NAME, WRITTEN, Notebook, by_student, grade, hand_in, mark_of

from normgrade.cli import main
from normgrade.course.editing import set_mark

TEXTS = {
    f"student-{n}": f"Answer {n}: </script><img src=x onerror=alert(1)> $\\href{{javascript:0}}{{x}}$ $x^2$"
    for n in range(4)
}


def job_in(page):
    return json.loads(re.search(r"const job = (.*);", page.read_text(encoding="utf-8"))[1])


def answering(course, assignment, texts):
    for student, text in texts.items():
        (notebook := Notebook.solved(assignment))[WRITTEN].source = text
        hand_in(course.submitted(student, NAME), notebook)
    grade(course)


@pytest.fixture
def run(course, assignment, capsys):
    answering(course, assignment, TEXTS)

    def run(command, *arguments, status=0):
        assert main([command, "2", *map(str, arguments), "--course", str(course.root)]) == status
        return "".join(capsys.readouterr())

    run("share", "--markers", "ann", "bo")
    return run


def page_of(course, marker):
    return course.results(NAME) / "marking" / f"{marker}.html"


def marks(course):
    return {
        s: (m.earned, m.comment)
        for s, record in by_student(course).items()
        if (m := mark_of(record, WRITTEN))
    }


def test_each_mark_is_kept_and_none_replaces_another_persons(course, assignment, run, tmp_path):
    shares = [job_in(page_of(course, marker))["questions"][0]["answers"] for marker in ("ann", "bo")]
    answers = {
        student: a for student, text in TEXTS.items() for a in shares[0] + shares[1] if a["text"] == text
    }
    assert ([*map(len, shares)], len(answers)) == ([2, 2], 4)
    page = page_of(course, "ann").read_text(encoding="utf-8")
    assert "student-" not in page and course.secret().decode() not in page

    def saved(marker, at, **given):
        entries = {
            answers[s]["code"]: {
                "score": score,
                "points": 4,
                "comment": f"={marker} {at}",
                "version": answers[s]["version"],
                "at": at,
            }
            for name, score in given.items()
            if (s := f"student-{name[1]}")
        }
        (path := tmp_path / f"{marker}{at}.json").write_text(
            json.dumps({"assignment": NAME, "marker": marker, "marks": entries})
        )
        return path

    set_mark(course, NAME, "student-2", WRITTEN, {"manual_score": 1})
    answering(course, assignment, {"student-3": "A new answer."})
    said = run("merge", saved("ann", 2, s0=2.5, s1=4, s2=3, s3=2), saved("bo", 3, s1=0), status=1)
    assert "ann: 2 entered" in said and "student-3, gradient_accumulation: the answer has changed" in said
    assert "conflict with the 4 that ann gave" in said and "conflict with the 1 that you gave" in said
    run("merge", saved("ann", 5, s0=3), saved("ann", 2, s0=2.5))
    run("merge", saved("ann", 1, s0=0))
    assert [*marks(course).values()] == [(3, "=ann 5"), (4, "=ann 2"), (1, ""), (None, "")]
    with (course.results(NAME) / "markers.csv").open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))
    assert len(rows) == 7 and {row["comment"][0] for row in rows} == {"'"}
    assert [(row["mark"], row["marker"]) for row in rows if row["outcome"] == "entered"] == [
        ("3", "ann"),
        ("4", "ann"),
    ]

    assert "not a file of marks" in run("merge", saved("bo", 9, s0=1), saved("ann", 9, s0=5), status=2)
    (other := tmp_path / "other.json").write_text(json.dumps({"assignment": "05-layernorm", "marks": {}}))
    assert "holds marks for 05-layernorm" in run("merge", other, status=2)
    assert "not a file of marks" in run("merge", page_of(course, "bo"), status=2)
    assert "1 answer: " in run("share", "--markers", "cy")
    assert job_in(page_of(course, "cy"))["questions"][0]["answers"][0]["text"] == "A new answer."


@pytest.mark.slow
def test_a_marker_needs_only_a_browser(course, run, tmp_path):
    with chromium() as browser:
        page, faults = browser.new_page(), []
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(page_of(course, "ann").as_uri())
        expect(page.locator("#answer")).to_contain_text("</script><img src=x")
        expect(page.locator("#answer mjx-container")).to_have_count(2)
        expect(page.locator("#scheme")).to_contain_text("the statistics come from 4 examples")
        assert page.locator("#answer :is(img, a)").count() == 0
        page.get_by_label("Comment").fill("No remedy.")
        page.get_by_label("Points").fill("5")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("from 0 to 4")
        page.get_by_label("Points").fill("2,5")
        page.reload()
        page.get_by_role("button", name="Use again: No remedy.").click()
        expect(page.get_by_role("status")).to_contain_text("2 of 2 marked")
        page.screenshot(path=tmp_path / "marker.png")
        with page.expect_download() as download:
            page.get_by_role("button", name="Save my marks").click()
        download.value.save_as(tmp_path / "marks.json")

        elsewhere = browser.new_page()
        elsewhere.goto(page.url)
        elsewhere.locator("#load").set_input_files(tmp_path / "marks.json")
        expect(elsewhere.get_by_role("status")).to_contain_text("2 of 2 marked")
    run("merge", tmp_path / "marks.json")
    assert ([*marks(course).values()].count((2.5, "No remedy.")), faults) == (2, [])
