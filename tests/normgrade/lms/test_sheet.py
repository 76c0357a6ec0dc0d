import csv
import io

import pytest
from tests.normgrade.lms.downloads import ASSIGNMENT, SHEETS, zipped

from normgrade.lms import sheet
from normgrade.lms.errors import Refused
from normgrade.lms.people import Author
from normgrade.lms.sheet import Score, Sheet

# Each synthetic sheet: its two graded students, then its text before and after they get 17.5 and 20.
FILLED = {
    "canvas": (["101", "102"], [("9.50,,", "9.50,17.5,"), ("8.00,3.00", "8.00,20")]),
    "moodle": (["101", "102"], [('grading",,', 'grading",17.5,'), (",3.00,", ",20,")]),
    "moodle-german": (["101", "102"], [('abgegeben",,', 'abgegeben","17,5",'), ('"3,00"', '"20"')]),
    "brightspace": (["one", "two"], [("9.5,,", "9.5,17.5,"), ("8,3.0", "8,20")]),
    "blackboard": (["one", "two"], [('"Needs Grading"', '"17.5"'), ('"3.00","3.00"', '"3.00","20"')]),
}


def sample(name):
    return (SHEETS / f"{name}.csv").read_text(encoding="utf-8")


def expected(name):
    text = sample(name)
    for before, after in FILLED[name][1]:
        text = text.replace(before, after)
    return text


@pytest.fixture
def fill(tmp_path):
    def fill_content(content, students=("101", "102"), points=20, assignment=ASSIGNMENT, column=None):
        path = tmp_path / "sheet.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        scores = {
            student: Score(mark, points) for student, mark in zip(students, [17.5, 20, 1], strict=False)
        }
        return Sheet(path, assignment, dict.fromkeys(scores, Author()), column).fill(scores)

    return fill_content


def resaved(text, separator):
    output = io.StringIO()
    csv.writer(output, delimiter=separator).writerows(csv.reader(io.StringIO(text)))
    return output.getvalue()


SAVED_AS = {
    "as exported": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": lambda text: text.replace("\n", "\r").encode("mac-roman"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "upper case": lambda text: text.upper().encode(),
    "empty rows": lambda text: ("\n,,,\n" + text.replace("\n", "\n\n", 1) + ",,,\n\n").encode(),
    "title": lambda text: ("sep=,\nSpring term\n" + text).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("name", FILLED)
@pytest.mark.parametrize("way", SAVED_AS)
def test_only_the_marks_change(fill, name, way):
    save = SAVED_AS[way]
    assert fill(save(sample(name)), FILLED[name][0]).content == save(expected(name))


@pytest.mark.parametrize("name", FILLED)
@pytest.mark.parametrize("separator", ";\t")
def test_other_separators(fill, name, separator):
    filled = fill(resaved(sample(name), separator), FILLED[name][0])
    assert filled.content.decode() == resaved(expected(name), separator)


def test_semicolons_go_with_a_decimal_comma_where_the_sheet_shows_no_decimals(fill):
    text = "Student;ID;Section;HW (1)\n  Points Possible;;;20\nOne;101;A\n"
    assert fill(text).content.decode().endswith("One;101;A;17,5\n")


def test_everyone_who_is_not_filled_in_is_reported(fill):
    notices = "\n".join(fill(sample("canvas"), ["999", "102", "103"]).notices)
    assert "with no finished mark (2): One, Synthetic (101); Four, Synthetic (104)" in notices
    assert "not in the sheet (1): 999" in notices
    assert "Excused in the sheet, left so (1): Three" in notices
    assert "(102), from 3.00 to 20" in notices


def test_marks_are_scaled_to_the_sheets_maximum(fill):
    filled = fill(sample("canvas"), points=40)
    assert b"9.50,8.75," in filled.content
    assert "out of 40 were scaled to its 20" in filled.notices[1]


@pytest.mark.parametrize(
    ("name", "students"),
    [
        ("canvas", ["ONE", "two"]),
        ("canvas", ["901", "00902"]),
        ("moodle", ["one@example.edu", "two@example.edu"]),
        ("blackboard", ["901", "902"]),
        ("brightspace", ["901", "00902"]),
    ],
)
def test_folder_names_may_be_any_of_the_sheets_ids(fill, name, students):
    assert fill(sample(name), students).content.decode() == expected(name)


def test_ids_that_were_saved_as_numbers(fill):
    assert b"9.50,17.5," in fill(sample("canvas").replace(",101,", ",101.0,")).content


def test_a_mark_never_goes_to_a_row_that_may_be_anothers(fill):
    filled = fill(
        sample("moodle").replace("Synthetic Four", "Synthetic One"), ["Synthetic One", "Synthetic Zwölf"]
    )
    assert b"17.5" not in filled.content
    assert any("Synthetic One, as more than one row could be theirs" in line for line in filled.notices)
    filled = fill(sample("blackboard"), ["ONE", "two", "One"])
    assert b"Needs Grading" in filled.content


def test_a_column_is_never_guessed_among_several(fill):
    with pytest.raises(Refused, match=r"--column:\n  01-why-normalize \(5501\)"):
        fill(sample("canvas"), assignment="05-layernorm")
    filled = fill(sample("canvas"), assignment="05-layernorm", column="homework 2")
    assert filled.content.decode() == expected("canvas")


def test_a_sheet_without_a_maximum_says_that_nothing_was_scaled(fill):
    filled = fill("Student,ID,Homework (7)\nOne,101,\n", points=35)
    assert filled.content.endswith(b"101,17.5\n") and "not scaled" in filled.notices[1]


def test_a_canvas_column_without_an_id_is_filled_by_its_name(fill):
    text = "Student,ID,Section,Quiz (7),Homework 2,Current Score\n"
    text += "Points Possible,,,5,40,(read only)\nOne,101,A,,,\n"
    assert fill(text, column="homework 2").content.endswith(b"One,101,A,,35,\n")
    for title in ("Current Score", "Section"):
        with pytest.raises(Refused, match="which column"):
            fill(text, column=title)


@pytest.mark.parametrize(("maximum", "mark"), [("1,000.00", "875"), ("1.000,00", "875"), ("1000", "875")])
def test_a_maximum_may_have_a_thousands_separator(fill, maximum, mark):
    filled = fill(f'Student,ID,HW (7)\nPoints Possible,,"{maximum}"\nOne,101,\n')
    assert filled.content.decode().endswith(f"101,{mark}\n")


def test_moodle_is_kept_from_skipping_rows(fill):
    filled = fill(sample("moodle"), points=19)
    assert b'grading",20,20.00' in filled.content
    assert "above it (1): Synthetic Zwölf (102), from 21.05" in filled.notices[-2]
    assert 'tick "Allow updating records that have been modified more recently' in filled.notices[-1]


def test_a_number_in_a_title_is_matched_whole(fill):
    sheet = "Student,ID,Homework 10: Kernels (7),{} (8),Homework 11 (9)\nOne,101,,,\n"
    assert fill(sheet.format("Homework 1: Signals"), column="homework 1").content.endswith(b"101,,17.5,\n")
    assert fill(sheet.format("Homework 1.1"), column="Homework 11").content.endswith(b"101,,,17.5\n")
    with pytest.raises(Refused, match="which column"):
        fill("Student,ID,Quiz (6),Homework 10 (7)\nOne,101,,\n", column="Homework 1")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        ("name,mark\none,3\n", "no header"),
        (zipped({"xl/workbook.xml": b""}), "workbook"),
        ("Student,ID,Section\nOne,101,A\n", "no assignment's column"),
        ("Student,ID,Section,03-batchnorm-cnn (1)\nOne,101,A,5\n", "which column"),
        ("Student,ID,Section,HW (1)\nOne,777,A,\n", "No graded student.*'101'.*'777'"),
        ("Student,ID,Section,HW (1)\n", "no students"),
        (sample("moodle").replace("20.00", "n/a", 1), "one maximum grade"),
        (sample("moodle").replace("Maximum Grade", "Scale"), "scale"),
        (sample("blackboard").replace(": 20 Score", ": 20 Percentage"), "as Percentage.*display to Score"),
        (sample("blackboard").replace(": 20 Score", ": 20 Letter"), "as Letter"),
        (
            sample("blackboard").replace("Total Pts: 20 Score", "Gesamtpunktzahl: 20 Prozentsatz"),
            "Prozentsatz",
        ),
        (sample("brightspace").replace("Points Grade", "Weighted Grade"), "Points grade"),
        (sample("canvas").replace("20.00", "20 or so"), "not a number"),
        (sample("canvas").encode("utf-16")[:-1], "cut off"),
    ],
)
def test_a_sheet_that_cannot_be_filled_is_refused_with_its_cause(fill, content, cause):
    with pytest.raises(Refused, match=cause):
        fill(content)


def test_a_sheet_past_the_limit_is_refused(fill, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_SHEET_BYTES", 10)
    with pytest.raises(Refused, match="larger"):
        fill(sample("canvas"))
