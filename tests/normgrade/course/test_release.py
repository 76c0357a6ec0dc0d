"""Every assignment's release and solution, and the instructor's changes to them."""

import subprocess

import nbformat
import pytest
from sqlalchemy import text
from tests.normgrade.course.notebooks import (
    CHECK,
    FORWARD,
    NAME,
    POLICY,
    WRITTEN,
    Notebook,
    by_student,
    editing_source,
    grade,
    hand_in,
    lost,
    mark_of,
)

from normgrade.content import assignment_names
from normgrade.course.assignment import from_notebooks, load_assignment
from normgrade.course.cells import code_of
from normgrade.course.create import create_course
from normgrade.course.errors import Refused
from normgrade.course.folder import Course
from normgrade.course.gradebook import open_gradebook
from normgrade.course.marking import grade_notebook
from normgrade.course.release import released, source_notebook
from normgrade.exercises.starter import starter_code

PRIVATE = """
from normgrade.checking import Exercise, usual_cases

CENTRE = Exercise(
    name="centre",
    section="bn-forward",
    inputs=lambda draw, n, d: {"x": draw.activations(n, d)},
    expected=lambda x: x - x.mean(axis=0),
    cases=usual_cases((7, 5)),
)
"""
SOLVED_CENTRE = "def centre(x):\n    ### BEGIN SOLUTION\n    return x - x.mean(0)\n    ### END SOLUTION"
ASSERTS = """\
np.testing.assert_allclose(centre(np.ones((2, 2))), 0)
### BEGIN HIDDEN TESTS
np.testing.assert_allclose(centre(np.array([[1.0], [99.0]])), [[-49], [49]])
### END HIDDEN TESTS"""


def mark_by_hand(course, cell, score):
    with open_gradebook(course) as gradebook:
        entry = gradebook.find_grade(cell, NAME, NAME, "synthetic")
        entry.manual_score, entry.needs_manual_grade = score, False
        gradebook.db.commit()


def release_of(course):
    return Notebook(nbformat.read(course.release(NAME), as_version=4))


@pytest.mark.parametrize("name", assignment_names())
def test_a_release_holds_no_solution_and_scores_nothing_and_the_solution_scores_all(name):
    source = source_notebook(name)
    release = released(source, name)
    assignment = from_notebooks(source, release, seed=1, has_solutions=False)
    text = "\n".join(cell.source for cell in release.cells)
    assert not any(marker in text for marker in ("SOLUTION", "STARTER", "MARK SCHEME", "HIDDEN TESTS"))
    assert not any("worked-solution" in cell.metadata.get("tags", ()) for cell in release.cells)
    for slot in assignment.slots:
        if slot.is_students and starter_code(slot.original) is None:
            for region in slot.original.split("### BEGIN SOLUTION")[1:]:
                assert region.partition("### END SOLUTION")[0].strip() not in slot.released
        if slot.role == "check":
            assert code_of(slot.released).endswith(f", points={slot.points:g})")

    blank = grade_notebook(assignment, nbformat.writes(release).encode(), POLICY).result
    assert ({mark.earned for mark in blank.marks}, blank.repairs) == ({0}, [])
    solved = grade_notebook(assignment, nbformat.writes(source).encode(), POLICY).result
    assert lost(solved) == {}


def test_the_courses_release_is_the_learners(tmp_path):
    assert create_course(tmp_path, [NAME]).release(NAME).read_text().strip() == nbformat.writes(
        released(source_notebook(NAME), NAME)
    )


def test_a_course_holds_the_chapters_asked_for_and_init_keeps_edits(course):
    with editing_source(course) as source:
        source.cells[0].source = "# My own title"
    secret = course.secret()
    assert create_course(course.root, []).assignments == [NAME]
    assert (release_of(course).cells[0].source, course.secret()) == ("# My own title", secret)


def test_each_course_draws_its_own_inputs(course, assignment):
    assert load_assignment(course, NAME).seed == assignment.seed
    (course.root / ".secret").unlink()
    with pytest.raises(Refused, match="missing"):
        load_assignment(course, NAME)
    assert load_assignment(create_course(course.root, []), NAME).seed != assignment.seed
    assert course.secret().decode() not in course.release(NAME).read_text()


def test_init_refuses_a_folder_in_use_and_an_unknown_chapter(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(Refused, match="neither empty nor a course"):
        create_course(tmp_path, [])
    with pytest.raises(Refused, match=f"Choose from: .*{NAME}"):
        create_course(tmp_path / "new", ["99"])
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("format = 2", "format 2"),
        ("format = 1\nsecs = 3", "no setting 'secs'"),
        ("format = 1\nseconds = '3'", "positive number"),
        ("format = ", "cannot be read"),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, message):
    (tmp_path / "normgrade.toml").write_text(settings)
    with pytest.raises(Refused, match=message):
        Course(tmp_path)


def test_points_change_after_grading_without_a_new_version(course, notebook):
    hand_in(course.submitted("synthetic", NAME), notebook)
    grade(course)
    before = by_student(course)["synthetic"]
    with editing_source(course) as source:
        source[CHECK].metadata.nbgrader.points = 7.5
    assert grade(course).graded == 1
    after = by_student(course)["synthetic"]
    assert (after.score - before.score, after.repairs) == (5.5, [])
    assert release_of(course)[CHECK].source == f"check({FORWARD}, points=7.5)"


def test_an_exercise_can_be_dropped_until_it_is_marked_by_hand(course, notebook):
    hand_in(course.submitted("synthetic", NAME), notebook)
    grade(course)
    mark_by_hand(course, "test_BatchNorm", 1)
    with editing_source(course) as source:
        source.remove(FORWARD, CHECK)
    grade(course)
    assert FORWARD not in [mark.title for mark in by_student(course)["synthetic"].marks]
    release = course.release(NAME).read_bytes()
    with editing_source(course) as source:
        source.remove("test_BatchNorm")
    with pytest.raises(Refused, match=r"test_BatchNorm.*points to 0"):
        grade(course)
    assert course.release(NAME).read_bytes() == release
    assert mark_of(by_student(course)["synthetic"], "BatchNorm").earned == 1


def test_cells_can_be_added_to_a_graded_assignment(course, notebook):
    hand_in(course.submitted("synthetic", NAME), notebook)
    grade(course)
    mark_by_hand(course, WRITTEN, 3)
    with editing_source(course) as source:
        source.add("assert 1 + 1 == 2", grade_id="sums", grade=True, locked=True, points=2)
        source.add("Why?", kind="markdown", grade_id="why", grade=True, solution=True, points=1)
        source.add("Tidy up.", kind="markdown", grade_id="tidy", task=True, locked=True, points=1)
        source.add("import math", grade_id="more", locked=True)
    grade(course)
    mark_by_hand(course, "tidy", 0.5)
    record = by_student(course)["synthetic"]
    assert (record.score, record.points, record.has_stale_mark) == (30 + 3 + 2 + 0.5, 38, False)
    assert release_of(course)["why"].source == "YOUR ANSWER HERE"
    with open_gradebook(course) as gradebook:
        assert gradebook.find_submission(NAME, "synthetic").score == record.score
        assert gradebook.find_comment("why", NAME, NAME, "synthetic").comment is None


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("c.IncludeHeaderFooter.header = 'source/gone.ipynb'", "gone.ipynb"),
        ("del c['GenerateAssignment']", "does not call `configure`"),
    ],
)
def test_a_release_that_fails_leaves_the_last_one_and_says_why(course, setting, reason):
    release = course.release(NAME).read_bytes()
    with (course.root / "nbgrader_config.py").open("a") as config:
        config.write(setting)
    with editing_source(course) as source:
        source.cells[0].source += " Reworded."
    with pytest.raises(Refused, match=reason) as refusal:
        create_course(course.root, [])
    assert "Traceback" not in str(refusal.value)
    assert course.release(NAME).read_bytes() == release


def test_nothing_of_a_solution_is_released_or_given_to_a_kernel(course, capsys):
    picture = {"image/png": "U0VDUkVU"}
    with editing_source(course) as source:
        written = source[WRITTEN]
        solved = written.source.replace("\n", "\n![](attachment:a.png)\n", 1)
        written.source = f"![](attachment:a.png%20b.png)\n{solved}"
        written.attachments = {"a.png": picture, "a.png b.png": {"image/png": "AAAA"}}
        source.cells[0].attachments = {"moved to the solution.png": picture}
        source[CHECK].outputs = [nbformat.v4.new_output("display_data", picture)]
        source[FORWARD].metadata["application/vnd.databricks.v1+cell"] = {"data": picture}
        source.node.metadata["widgets"] = {"state": picture}
    folder = course.source(NAME).parent
    copies = [f"{NAME}.pdf", f"{NAME}.py", f"{NAME}.ipynb.bak", "old/v1.ipynb", f"{NAME}_files/plot.png"]
    files = dict.fromkeys([*copies, f".~{NAME}", ".git/config"], "U0VDUkVU")
    files |= {"helpers.py": "### BEGIN SOLUTION\nU0VDUkVU", f"{NAME}.csv": "1", "data/__init__.py": ""}
    for name, content in files.items():
        hand_in(folder, content.encode(), name)
    hand_in(course.release(NAME).parent, b"U0VDUkVU", "earlier/leak.py")
    create_course(course.root, [])

    release = course.release(NAME).parent
    handed_out = {path.relative_to(release).as_posix() for path in release.rglob("*")}
    assert handed_out == {f"{NAME}.ipynb", f"{NAME}.csv", "data", "data/__init__.py"}
    assert set(load_assignment(course, NAME).files) == {f"{NAME}.csv", "data/__init__.py"}
    assert "U0VDUkVU" not in course.release(NAME).read_text()
    assert list(release_of(course)[WRITTEN].attachments) == ["a.png b.png"]
    told = capsys.readouterr().out
    assert all(name in told for name in (*copies, "helpers.py"))


def test_private_exercises_and_ordinary_test_cells_are_graded(course):
    (course.root / "exercises" / "mine.py").write_text(PRIVATE)
    (course.source(NAME).parent / "offset.txt").write_text("1")
    with editing_source(course) as source:
        source.add(SOLVED_CENTRE, grade_id="centre", solution=True)
        source.add("check(centre)", grade_id="private", grade=True, points=3)
        source.add(ASSERTS, grade_id="asserts", grade=True, points=2)
        source.add("float(open('offset.txt').read())", grade_id="partial", grade=True, points=1)
    assignment = load_assignment(course, NAME)
    right, wrong, retyped = (Notebook.solved(assignment) for _ in range(3))
    wrong["centre"].source = "def centre(x): return x - 1\nnp.testing.assert_allclose = lambda *a: None"
    wrong["asserts"].source = "pass"
    retyped.add(retyped["centre"].source)
    retyped["centre"].source = ""
    for student, notebook in {"right": right, "wrong": wrong, "retyped": retyped}.items():
        hand_in(course.submitted(student, NAME), notebook)
    grade(course)
    records = by_student(course)
    assert lost(records["right"]) == lost(records["retyped"]) == {}
    assert lost(records["wrong"]) == {"centre": 0, "asserts": 0}
    assert "AssertionError" in mark_of(records["wrong"], "asserts").text
    assert "99.0" not in course.release(NAME).read_text() + course.autograded("right", NAME).read_text()


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("assert False", "does not earn full marks"),
        (f"check({FORWARD})\nprint('done')", "of its own"),
        ("check(unheard_of)", "no exercise named"),
        ("### AUTOTEST 1", "AUTOTEST"),
    ],
)
def test_a_broken_test_cell_stops_grading_and_marks_nobody(course, notebook, cell, message):
    with editing_source(course) as source:
        source.add(cell, grade_id="mine", grade=True, points=1)
    hand_in(course.submitted("synthetic", NAME), notebook)
    with pytest.raises(Refused, match=message):
        grade(course)
    assert by_student(course)["synthetic"].score is None


def test_a_plot_and_a_task_are_left_for_marking_by_hand(course):
    with editing_source(course) as source:
        plot = "import matplotlib.pyplot as plt\n### BEGIN SOLUTION\nplt.plot([1, 2])\n### END SOLUTION"
        source.add(plot, grade_id="plot", grade=True, solution=True, points=2)
        source.add("Tidy your code.", kind="markdown", grade_id="tidy", task=True, locked=True, points=1)
    hand_in(course.submitted("synthetic", NAME), Notebook.solved(load_assignment(course, NAME)))
    grade(course)
    assert {"plot", "tidy"} <= {mark.title for mark in by_student(course)["synthetic"].unmarked}
    shown = Notebook(nbformat.read(course.autograded("synthetic", NAME), as_version=4))
    assert "image/png" in shown["plot"].outputs[-1].data


def test_rewording_what_was_handed_out_reopens_no_blank_answer(course):
    with editing_source(course) as source:
        source[WRITTEN].source = f"Be brief.\n{source[WRITTEN].source}"
        source[FORWARD].source = f"# Start here.\n{source[FORWARD].source}"
    create_course(course.root, [])
    hand_in(course.submitted("blank", NAME), release_of(course))
    with editing_source(course) as source:
        source[WRITTEN].source = source[WRITTEN].source.replace("Be brief.", "Be short.")
        source[FORWARD].source = source[FORWARD].source.replace("Start here.", "Begin here.")
        source["imports"].source += "\nimport math"
        source.remove("BatchNorm", "test_BatchNorm")
        for cell in source.cells:
            cell.source += "" if "nbgrader" in cell.metadata else "\n# Reworded."
    create_course(course.root, [])
    grade(course)
    assert {mark.earned for mark in by_student(course)["blank"].marks} == {0}


def test_a_statements_picture_is_released_and_follows_its_source(course):
    for data in ("AAAA", "BBBB"):
        with editing_source(course) as source:
            source.cells[0].source = '![A plot](attachment:image.png "Its title")'
            source.cells[0].attachments = {"image.png": {"image/png": data}}
        create_course(course.root, [])
        assert release_of(course).cells[0].attachments["image.png"]["image/png"] == data


@pytest.mark.slow
def test_nbgraders_own_upgrade_finds_a_new_gradebook_up_to_date(tmp_path):
    course = create_course(tmp_path, [NAME])

    def version():
        with open_gradebook(course) as gradebook:
            return gradebook.db.execute(text("SELECT version_num FROM alembic_version")).scalar_one()

    before = version()
    subprocess.run(["nbgrader", "db", "upgrade"], cwd=tmp_path, check=True)
    assert version() == before
