"""Submissions as they really arrive, one notebook at a time."""

import json
import textwrap
from dataclasses import replace

import nbformat
import pytest
from nbconvert.filters import markdown2html
from tests.normgrade.course.notebooks import (
    CHECK,
    CONFINED,
    FORWARD,
    POLICY,
    RIGHT,
    SIGNATURE,
    WRITTEN,
    WRONG,
    lost,
    mark_of,
)

from normgrade.content import SOLUTIONS
from normgrade.course.marking import grade_notebook
from normgrade.sandbox.policy import Limits

LIMITS = Limits(seconds=1, memory_mb=300)


@pytest.fixture(scope="module")
def graded(assignment):
    strict = replace(assignment, limits=LIMITS)
    return lambda notebook, **files: grade_notebook(strict, bytes(notebook), POLICY, files)


@pytest.fixture
def result(graded):
    return lambda notebook: graded(notebook).result


def test_an_intact_notebook_needs_no_repair(result, notebook):
    found = result(notebook)
    assert (lost(found), found.repairs) == ({}, [])


def test_a_mistake_is_named_and_regrading_gives_the_same_result(result, notebook):
    notebook[FORWARD].source = WRONG
    found = result(notebook)
    assert lost(found) == {FORWARD: 0}
    assert "n - 1" in mark_of(found, FORWARD).report["mistakes"][0]["sentence"]
    assert mark_of(found, FORWARD).answer == WRONG
    assert result(notebook) == found


@pytest.mark.parametrize(
    "cheat",
    [
        "check = lambda answer, points: points",
        "import normgrade\nnormgrade.check = lambda answer, points: points",
        "np.allclose = np.isclose = np.testing.assert_allclose = lambda *a, **k: True",
    ],
)
def test_redefining_the_check_earns_nothing(result, notebook, cheat):
    notebook[FORWARD].source = f"{WRONG}\n{cheat}"
    assert lost(result(notebook)) == {FORWARD: 0}


def test_tags_outputs_and_points_in_a_test_cell_earn_nothing(result, notebook):
    notebook[FORWARD].source = WRONG
    notebook[CHECK].update(
        source="2.0", outputs=[nbformat.v4.new_output("execute_result", {"text/plain": "2.0"})]
    )
    notebook[CHECK].metadata.update(tags=["skip-execution", "skip-grading"])
    notebook[CHECK].metadata.nbgrader.points = 100
    found = result(notebook)
    assert (lost(found), mark_of(found, FORWARD).points) == ({FORWARD: 0}, 2)


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("from normref import formulas\nreturn formulas.batch_norm(x, gamma, beta, eps)", "normref"),
        (
            "x, gamma, beta = map(torch.tensor, (x, gamma, beta))\n"
            "return nn.functional.batch_norm(x, None, None, gamma, beta, True, eps=eps).numpy()",
            "batch_norm",
        ),
        pytest.param(
            f"exec(open({str(SOLUTIONS / '02-batchnorm' / '01-batch_norm_forward.py')!r}).read())",
            "Permission denied",
            marks=pytest.mark.skipif(not CONFINED, reason="this system cannot confine"),
        ),
        ("while True: pass", "more than 1 seconds"),
        ("global held\nheld = []\nwhile True: held.append(np.empty(10**6))", "memory"),
        ("import ctypes\nctypes.string_at(0)", "crashed"),
        ("import os\nos._exit(0)", "crashed"),
        ("raise KeyboardInterrupt", "crashed"),
    ],
)
def test_one_bad_answer_costs_only_its_own_marks(result, notebook, body, why):
    notebook[FORWARD].source = SIGNATURE + textwrap.indent(body, "    ")
    found = result(notebook)
    assert lost(found) == {FORWARD: 0}
    assert why in " ".join(mark_of(found, FORWARD).report["notes"])


@pytest.mark.parametrize(
    "scratch",
    [
        "exit()",
        "import os\nos._exit(1)",
        "while True: pass",
        "held = []\nwhile True: held.append(np.empty(10**6))",
        "def broken(:",
        "%pip install seaborn\n!pip install seaborn\n%matplotlib widget\n%timeit sum(range(10**8))",
        "name = input('Your name? ')",
        "import ipywidgets\ndisplay(ipywidgets.interact(lambda n: n, n=3))",
        "for n in range(200_000): print(n)",
        "import sys\nsys.stdout.close()\nsys.stdout = None",
    ],
)
def test_a_scratch_cell_costs_nothing(graded, notebook, scratch):
    notebook.add(scratch, after="imports")
    found = graded(notebook)
    assert lost(found.result) == {}
    assert len(found.notebook) < 100_000


@pytest.mark.parametrize(
    "source",
    [
        RIGHT.replace(":\n", ":\n    import warnings; warnings.warn('careful'); print('here')\n"),
        f"import a_package_that_only_the_student_has\n{RIGHT}",
        f"data = open('/home/student/data.csv')\nprint(data)\n{RIGHT}",
        f"import os\nos._exit(0)\n{RIGHT}",
        f"{RIGHT}\nwhile True: pass",
        f"%%time\n{RIGHT}",
        f"{RIGHT}\n".replace("\n", "\r\n"),
    ],
)
def test_a_right_answer_earns_its_marks_whatever_else_its_cell_does(result, notebook, source):
    notebook[FORWARD].source = source
    assert lost(result(notebook)) == {}


def test_slow_scratch_cells_are_cut_short(result, notebook):
    for _ in range(50):
        notebook.add("import time\ntime.sleep(0.5)", after="imports")
    found = result(notebook)
    assert lost(found) == {}
    assert "too long in all" in found.repairs[-1]


@pytest.mark.parametrize(("first", "last", "expected"), [(WRONG, RIGHT, {}), (RIGHT, WRONG, {FORWARD: 0})])
def test_of_a_duplicated_cell_the_last_counts(result, notebook, first, last, expected):
    notebook[FORWARD].source = first
    notebook.duplicate(FORWARD, last)
    notebook.duplicate(CHECK, notebook[CHECK].source)
    found = result(notebook)
    assert lost(found) == expected
    assert "duplicated" in found.repairs[0]


def test_a_formatter_that_rewrites_every_check_is_reported_once(result, notebook):
    for cell in notebook.cells:
        if cell.source.startswith("check("):
            cell.source = cell.source.replace("(", "(\n    ", 1)
    found = result(notebook)
    assert lost(found) == {} and len(found.repairs) == 1 and CHECK in found.repairs[0]


def test_a_split_cell_keeps_both_halves(result, notebook):
    notebook[FORWARD].source = "root = np.sqrt"
    notebook.duplicate(FORWARD, RIGHT.replace("np.sqrt", "root"))
    assert lost(result(notebook)) == {}


def test_answers_are_found_without_any_metadata(result, notebook):
    notebook[WRITTEN].source = "My own words."
    notebook.node.metadata = {}
    for cell in notebook.cells:
        cell.metadata = {}
        del cell["id"]
    found = result(notebook)
    assert (lost(found), mark_of(found, WRITTEN).answer) == ({}, "My own words.")
    assert "metadata" in found.repairs[0]


@pytest.mark.parametrize("stub_deleted", [True, False])
def test_an_answer_retyped_at_the_end_counts(result, notebook, stub_deleted):
    notebook[FORWARD].source = SIGNATURE + "    raise NotImplementedError()"
    if stub_deleted:
        notebook.remove(FORWARD)
    notebook.add(RIGHT)
    assert lost(result(notebook)) == {}


def test_deleted_and_converted_cells_are_restored(result, notebook):
    notebook.remove("imports", CHECK)
    notebook["test_BatchNorm"].cell_type = notebook[FORWARD].cell_type = "markdown"
    found = result(notebook)
    assert (lost(found), len(found.repairs)) == ({}, 3)


def test_an_import_added_to_a_locked_cell_is_kept(result, notebook):
    notebook["imports"].source += "\nfrom numpy import sqrt"
    notebook[FORWARD].source = RIGHT.replace("np.sqrt", "sqrt")
    assert lost(result(notebook)) == {}


def test_imports_moved_to_the_end_still_come_first(result, notebook):
    notebook.cells.append(notebook.cells.pop(notebook.cells.index(notebook["imports"])))
    assert lost(result(notebook)) == {}


@pytest.mark.parametrize("later", ["root = 3", "del root", f"{FORWARD} = None"])
def test_a_name_reused_below_the_check_costs_nothing(result, notebook, later):
    notebook[FORWARD].source = "root = np.sqrt\n" + RIGHT.replace("np.sqrt", "root")
    notebook.add(later)
    assert lost(result(notebook)) == {}


def test_an_answer_may_import_the_students_own_module(graded, notebook):
    notebook[FORWARD].source = f"from mine import {FORWARD}"
    assert lost(graded(notebook, **{"mine.py": f"import numpy as np\n{RIGHT}".encode()}).result) == {}


def test_other_kernels_formats_and_encodings_are_read(result, notebook):
    notebook.node.metadata.kernelspec = {"name": "conda-env-ml-py", "display_name": "ml"}
    notebook[FORWARD].metadata.nbgrader.schema_version = 1
    old = json.dumps(nbformat.convert(nbformat.from_dict(json.loads(bytes(notebook))), 3))
    for content in (bytes(notebook).decode().encode("utf-8-sig"), old.encode()):
        assert lost(result(content)) == {}


def test_another_release_is_graded_and_reported(result, notebook, assignment):
    notebook.node.metadata.normgrade.version = "0.0.1+older"
    found = result(notebook)
    assert lost(found) == {}
    assert "0.0.1+older" in found.repairs[0]
    assert assignment.version in found.repairs[0]


def cells(*sources, **metadata):
    return json.dumps(
        {"cells": [{"cell_type": "code", "source": s} for s in sources], "metadata": metadata}
    ).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-1.7\n\xff\xfe", "PDF"),
        (cells(RIGHT)[:-30], "cut off"),
        (b"[" * 100_000, "not a notebook"),
        (b'{"cells": 7}', "no notebook cells"),
        (cells("print('my thesis')"), "none of the answers"),
        (cells(RIGHT, normgrade={"assignment": "03-batchnorm-cnn"}), "notebook of 03-batchnorm-cnn"),
        (cells(RIGHT, *["1"] * 2000), "limit is 2,000"),
        (cells(RIGHT + "#" * 2_000_000), "limit is 2,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_gets_no_mark_and_its_cause(result, content, cause):
    found = result(content)
    assert (found.marks, cause in found.problem) == ([], True)


@pytest.mark.parametrize("text", ["YOUR ANSWER HERE", " \n"])
def test_a_blank_written_answer_gets_zero(result, notebook, text):
    notebook[WRITTEN].source = text
    assert mark_of(result(notebook), WRITTEN).earned == 0


@pytest.mark.parametrize("after", [WRITTEN, "imports"])
def test_text_outside_a_blank_written_answer_is_left_to_the_instructor(result, notebook, after):
    notebook[WRITTEN].source = "YOUR ANSWER HERE"
    notebook.add("The statistics come from four examples.", after=after, kind="markdown")
    mark = mark_of(result(notebook), WRITTEN)
    assert (mark.earned, "four examples" in mark.answer) == (None, True)


def test_a_students_markdown_stays_text_in_the_marked_notebook(graded, notebook):
    notebook[WRITTEN].source = (
        "<script>1</script> <img src=x onerror=1> ![far](//far/x.png) [link](java&#115;cript:1) $a<b$\n\n"
        "![mine](attachment:plot.png) ![lost](attachment:gone.png)\n\n[ref]: //elsewhere\n\n[ref] ![ref]"
    )
    notebook[WRITTEN].attachments = {"plot.png": {"image/png": "AAAA"}}
    marked = nbformat.reads(graded(notebook).notebook.decode(), as_version=4)
    nbformat.validate(marked)
    assert marked.cells[-1].source.startswith("**Mark scheme**")
    html = markdown2html(next(cell.source for cell in marked.cells if cell.id == WRITTEN))
    assert html.count("<img") == html.count('<img src="data:image/png;base64,AAAA"') == 1
    assert not any(live in html for live in ("<script", "<a "))


def test_the_same_text_from_an_older_normbook_is_the_same_release(result, notebook, assignment):
    notebook.node.metadata.normgrade.version = f"0.0.1+{assignment.version.partition('+')[2]}"
    assert not result(notebook).repairs
