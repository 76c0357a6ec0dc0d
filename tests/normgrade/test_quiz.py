"""Quizzes: one right option, no giveaways, and files that hold what was drawn."""

import ast
import re
from collections import Counter
from functools import cache
from html import unescape
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pytest
from pypdf import PdfReader
from tests.normgrade.exercises.answering import answer

from normgrade.cli import main
from normgrade.exercises import find
from normgrade.quiz.questions import OPTIONS, draw, templates
from normgrade.quiz.tasks import TASKS

NAMES = [name for chapter in TASKS for name in templates(chapter)]
DRAWS = pytest.mark.parametrize("count", [2, pytest.param(25, marks=pytest.mark.slow)])


@cache
def drawn(count):
    return [draw(name, b"a test", version) for name in NAMES for version in range(count)]


def right_of(question):
    (right,) = (choice for choice in question.choices if choice.is_right)
    return right


def by_the_solution(question):
    """The values that the exercise's own solution gives for the printed numbers."""
    chapter, number = map(int, re.findall(r"\d+", question.template))
    task = TASKS[chapter][number - 1]
    given = {name: ast.literal_eval(text) for name, text in re.findall(r"(\w+) = ([^#\n]+)", question.given)}
    given |= {"eps": 1e-20} if given.get("eps") == 0 else {}  # a step of padding has no variance
    whole = ("lengths", "counts", "shape")
    arguments = [
        np.array(v, int if name in whole else float) if np.ndim(v) else v for name, v in given.items()
    ]
    name, _, index = task.asked.partition("[")
    values = find(task.exercise).named(answer(task.exercise)(*arguments))[name]
    return np.ravel(values[int(index[:-1])] if index else values)


def test_each_chapter_has_five_templates():
    assert min(len(templates(chapter)) for chapter in range(1, 14)) >= 5


@DRAWS
def test_exactly_one_option_is_right(count):
    for question in drawn(count):
        assert len({choice.text for choice in question.choices}) == OPTIONS
        assert "<<" not in repr(question)
        kind, right = question.template.split()[1], right_of(question)
        if kind == "choose":
            assert re.search(r"mean (\S+)\. ", question.prompt)[1] not in [
                c.feedback.split()[-1][:-1] for c in question.choices
            ]
            continue
        expected = pytest.approx(by_the_solution(question), abs=1e-6)
        texts = [choice.text for choice in question.choices]
        if kind == "bug":  # each mistake gives other values, and none gives the right ones
            said = [re.search(r"gives? (.*)\.$", c.feedback)[1] for c in question.choices]
            texts = [*said, re.search(r"and gives (.*?) for ", question.prompt)[1]]
            assert len(set(texts)) == OPTIONS + 1
        fits = [text for text in texts if [*map(float, text.split(","))] == expected]
        assert len(fits) == 1, question
        assert (fits[0] == right.text) == (kind == "compute")


@pytest.mark.slow
def test_neither_position_nor_length_gives_the_answer_away():
    """A guesser who goes by a rank gets a quarter right, if ties are broken at random."""
    chance = np.random.default_rng(0)
    orders = {"position": lambda c: 0, "length": lambda c: (len(c.text), chance.random())}
    for kind in ("compute", "predict", "bug"):
        questions = [question for question in drawn(25) if question.template.endswith(kind)]
        for what, key in orders.items():
            ranks = Counter(sorted(q.choices, key=key).index(right_of(q)) for q in questions)
            assert max(ranks.values()) / len(questions) < 0.33, (kind, what, ranks)


def quiz(output, form, *options):
    arguments = ["--chapters", "5", "2", "--versions", "3", "--format", form, "--output", str(output)]
    return main(["quiz", *arguments, *options])


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """The pools of a course, which is the working folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "normgrade.toml").write_text("format = 1")
    (tmp_path / ".secret").write_text("ours")
    return {name: [draw(name, b"ours", v) for v in range(3)] for c in (2, 5) for name in templates(c)}


def as_imported(question):
    return question.stem + question.given + question.prompt, [tuple(choice) for choice in question.choices]


def plain(element):
    return unescape(re.sub("<.*?>", "", element.text))


def test_moodle_gets_a_category_for_each_pool(expected, tmp_path):
    quiz("quiz.xml", "moodle")
    pools = {}
    for each in ElementTree.parse(tmp_path / "quiz.xml").getroot():
        if each.get("type") == "category":
            pool = pools[each.findtext("category/text").rpartition("/")[2]] = []
        else:
            choices = [
                (plain(a.find("text")), plain(a.find("feedback/text")), a.get("fraction") == "100")
                for a in each.iter("answer")
            ]
            pool.append((plain(each.find("questiontext/text")), choices))
    assert pools == {name: [*map(as_imported, pool)] for name, pool in expected.items()}


def test_canvas_gets_a_group_for_each_pool(expected, tmp_path):
    quiz("quiz.zip", "canvas")
    with ZipFile(tmp_path / "quiz.zip") as archive:
        name = ElementTree.fromstring(archive.read("imsmanifest.xml")).find(".//{*}file").get("href")
        root = ElementTree.fromstring(re.sub(b' xmlns=".*?"', b"", archive.read(name)))

    def imported(item):
        right = item.find("resprocessing/respcondition[setvar]").findtext(".//varequal")
        choices = [
            (
                plain(label.find(".//mattext")),
                plain(item.find(f"itemfeedback[@ident='{label.get('ident')}_fb']//mattext")),
                label.get("ident") == right,
            )
            for label in item.iter("response_label")
        ]
        return plain(item.find("presentation/material/mattext")), choices

    pools = {
        group.get("title"): [*map(imported, group.iter("item"))]
        for group in root.iterfind("*/section/section")
    }
    assert pools == {name: [*map(as_imported, pool)] for name, pool in expected.items()}


def test_papers_start_on_a_new_sheet_and_their_key_is_apart(expected, tmp_path):
    quiz("exam.pdf", "pdf")
    pages = [page.extract_text() for page in PdfReader(tmp_path / "exam.pdf").pages]
    assert [at % 2 for at, text in enumerate(pages) if "Version" in text] == [0, 0, 0]
    assert "Right." not in "".join(pages)
    letters = [
        "ABCD"[q.choices.index(right_of(q))] for paper in zip(*expected.values(), strict=True) for q in paper
    ]
    assert re.findall(r"\d([A-D])\b", PdfReader(tmp_path / "exam-key.pdf").pages[0].extract_text()) == letters


def test_the_numbers_follow_the_secret_and_the_name(expected, tmp_path):
    for name, options in {"a": (), "b": (), "c": ("--name", "resit")}.items():
        quiz(f"{name}.xml", "moodle", *options)
    (tmp_path / "normgrade.toml").unlink()
    quiz("d.xml", "moodle")
    a, b, c, d = ((tmp_path / f"{name}.xml").read_bytes() for name in "abcd")
    assert a == b and len({a, c, d}) == 3


def test_several_processes_draw_the_same_quiz(expected, tmp_path, monkeypatch):
    quiz("one.xml", "moodle")
    monkeypatch.setattr("normgrade.quiz.files.WORTH_PROCESSES", 0)
    quiz("several.xml", "moodle")
    assert (tmp_path / "one.xml").read_bytes() == (tmp_path / "several.xml").read_bytes()


@pytest.mark.parametrize(
    "options", [("--chapters", "14"), ("--versions", "501"), ("--output", "gradebook.db")]
)
def test_a_bad_request_writes_nothing(expected, tmp_path, options):
    assert quiz("quiz.xml", "moodle", *options) == 2
    assert {path.name for path in tmp_path.iterdir()} == {"normgrade.toml", ".secret"}
