"""Fill marks into the grade sheet that an instructor downloaded, and leave the rest of it as it was."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from normgrade.lms.errors import Refused
from normgrade.lms.files import MB
from normgrade.lms.people import Author, match_rows
from normgrade.lms.sheet_layouts import SheetLayout, header_names, is_number, recognize, value
from normgrade.lms.table import SEPARATORS, encoding_of, rows, write_cells
from normgrade.lms.timestamps import parse_clock, to_utc
from normgrade.lms.uploads import BRIGHTSPACE, CANVAS, MOODLE

MAX_SHEET_BYTES = 50 * MB
_ROWS_ABOVE_HEADER = 10
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_EXCUSED = ("ex", "excused", "exempt")
_REMEDIES = {
    CANVAS: " If this is group work, add the group set's CSV with --groups.",
    BRIGHTSPACE: " Brightspace's work is found by name, so the export needs First Name and Last Name.",
}
_MOODLE_STEP = (
    'When you upload it, tick "Allow updating records that have been modified more recently in Moodle than '
    'in the spreadsheet". Otherwise Moodle skips students whose feedback was saved first.'
)


class Score(NamedTuple):
    """A student's mark, and the most that it could have been."""

    earned: float
    points: float


@dataclass(frozen=True)
class Filled:
    """The filled-in sheet, and what the instructor should know before uploading it."""

    content: bytes
    notices: list[str]


class Sheet:
    """A sheet from Canvas, Moodle, Blackboard or Brightspace, with each row's student or team.

    Parameters
    ----------
    authors
        Everyone who has handed in, by id.
    column
        The title of the column to fill, where the assignment's name does not tell.
    groups
        Canvas's CSV of a group set, since its grade sheet names no groups.
    """

    def __init__(
        self,
        path: Path,
        assignment: str,
        authors: Mapping[str, Author],
        column: str | None = None,
        groups: Path | None = None,
    ) -> None:
        self._text, self._encoding = _read(path)
        self._separator, self.layout = _find_layout(self._text, assignment, column)
        sheet, self._authors = self.layout, authors
        if not sheet.students:
            raise Refused(f"{path} lists no students. Export it again.")
        if sheet.maximum and not is_number(sheet.maximum):
            raise Refused(f'The maximum of "{sheet.title}" in {path} is not a number: {sheet.maximum!r}.')
        matching = match_rows(sheet, authors, _canvas_groups(groups) if groups else {})
        self.owners, self.doubts = matching.owners, matching.doubts
        if not self.owners:
            example = next(iter(authors), "")
            cause = (
                self._doubtful()
                or f"Their ids are like {example!r}, and the sheet's like {sheet.keys[0][0]!r}."
            )
            raise Refused(
                _printable(f"No graded student is in this {sheet.lms} sheet. {cause}")
                + " Is it the sheet of the course and the assignment that the submissions came from?"
                + _REMEDIES.get(sheet.lms, "")
            )

    def submitted(self) -> dict[str, datetime]:
        """When Moodle's worksheet says that each student or team last handed in, in UTC."""
        times = self.layout.submitted
        clocks = {student: parse_clock(times[at][:80]) for at, student in self.owners.items() if times}
        return {student: to_utc(clock) for student, clock in clocks.items() if clock}

    def fill(self, scores: Mapping[str, Score]) -> Filled:
        """Write `scores`, keyed by id and scaled to the sheet's maximum, into their students' rows."""
        sheet = self.layout
        maximum, decimal = _parse(sheet.maximum or "0"), _decimal_mark(sheet, self._separator)
        changes, absent, excused, replaced, capped = [], [], [], [], []
        for at, row in enumerate(sheet.students):
            before, label = value(row, sheet.column), sheet.label(at)
            if before.casefold() in _EXCUSED:
                excused.append(label)
            elif self.owners.get(at) not in scores:
                absent.append(label + (f", who has {before} there" if is_number(before) else ""))
            else:
                earned, points = scores[self.owners[at]]
                mark = number(earned * maximum / points if maximum and points else earned)
                if sheet.lms == MOODLE and float(mark) > maximum > 0:
                    capped.append(f"{label}, from {mark}")
                    mark = number(maximum)
                changes.append((row, sheet.column, mark.replace(".", decimal)))
                if is_number(before) and _parse(before) != float(mark):
                    replaced.append(f"{label}, from {before} to {mark}")

        notices = [f'Filled in {len(changes)} mark(s) under "{sheet.title}" in the {sheet.lms} sheet.']
        scales = {number(score.points) for score in scores.values()} - {number(maximum)}
        if not maximum:
            notices.append("The sheet gives no maximum for it, so the marks were not scaled.")
        elif scales:
            notices.append(
                f"Marks out of {' or '.join(sorted(scales))} were scaled to its {number(maximum)} points."
            )
        missing = sorted(scores.keys() - self.owners.values() - self.doubts.keys())
        groups = {
            "Left as they were, with no finished mark": absent,
            "Graded, but not in the sheet": [self._label(student) for student in missing],
            "Excused in the sheet, left so": excused,
            "Marks that the sheet already had were replaced": replaced,
            "Lowered to the maximum, as Moodle skips a mark above it": capped,
        }
        notices += [
            f"{heading} ({len(names)}): {'; '.join(names)}." for heading, names in groups.items() if names
        ]
        if self.doubts:
            notices.append(f"{self._doubtful()}{_REMEDIES[CANVAS] * (sheet.lms == CANVAS)}")
        if sheet.lms == MOODLE:
            notices.append(_MOODLE_STEP)
        content = write_cells(self._text, self._separator, changes).encode(self._encoding, "surrogateescape")
        return Filled(content, [_printable(notice) for notice in notices])

    def _doubtful(self) -> str:
        doubts = [f"{self._label(student)}, as {cause}" for student, cause in sorted(self.doubts.items())]
        return f"NOT filled in ({len(doubts)}): {'; '.join(doubts)}." if doubts else ""

    def _label(self, student: str) -> str:
        return f"{name} ({student})" if (name := self._authors[student].name) else student


def number(amount: float) -> str:
    """A mark to two decimals, without trailing zeros."""
    return f"{amount:z.2f}".rstrip("0").rstrip(".")


def _parse(text: str) -> float:
    """The last point or comma is the decimal one."""
    return float(re.sub(r"\D(?=.*\D)", "", text).replace(",", "."))


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _read(path: Path) -> tuple[str, str]:
    if not path.is_file():
        raise Refused(f"There is no file {path}. Give the grade sheet that the LMS exported.")
    if path.stat().st_size > MAX_SHEET_BYTES:
        raise Refused(f"{path} is larger than a grade sheet may be, {MAX_SHEET_BYTES // MB} MB.")
    content = path.read_bytes()
    if content.startswith(_WORKBOOKS):
        raise Refused(f"{path} is a workbook or a zip. Give the CSV file that the LMS exported.")
    encoding = encoding_of(content)
    try:
        return content.decode(encoding, "surrogateescape"), encoding
    except UnicodeError as error:
        raise Refused(f"{path} is cut off or damaged ({error}). Export it again.") from None


def _find_layout(text: str, assignment: str, column: str | None) -> tuple[str, SheetLayout]:
    """The separator and the header row are those that make the text a known sheet."""
    for separator in SEPARATORS:
        table = list(rows(text, separator))
        for at, header in enumerate(table[:_ROWS_ABOVE_HEADER]):
            if sheet := recognize(header, table[at + 1 :], assignment, column):
                return separator, sheet
    raise Refused(
        f"Found no header with students below it in the sheet, which starts {text[:80]!r}. Expected "
        "Canvas's gradebook export, Moodle's grading worksheet, Blackboard's gradebook download or "
        "Brightspace's grades export, with the columns in the order that the LMS gave them."
    )


def _canvas_groups(path: Path) -> dict[str, str]:
    """The name of each user's group."""
    text = _read(path)[0]
    for separator in SEPARATORS:
        table = list(rows(text, separator))
        for at, names in enumerate(map(header_names, table[:_ROWS_ABOVE_HEADER])):
            if "canvas user id" in names and "group name" in names:
                user, group = names.index("canvas user id"), names.index("group name")
                return {value(row, user): value(row, group) for row in table[at + 1 :]}
    raise Refused(
        f"{path} lacks the columns canvas_user_id and group_name. Give Canvas's CSV of the group set."
    )


def _decimal_mark(sheet: SheetLayout, separator: str) -> str:
    """The sheet's own. Where it shows none, semicolons go with a decimal comma."""
    shown = [sheet.maximum, *(value(row, sheet.column) for row in sheet.students)]
    marks = (match[1] for text in shown if (match := re.fullmatch(r"[\d., ]+([.,])\d+", text)))
    return next(marks, "," if separator == ";" else ".")
