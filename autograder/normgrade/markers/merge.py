"""Enter the marks that markers sent back. Each is kept in marks/, and none replaces another person's."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..course.errors import Refused
from ..course.folder import Course, write_atomically, write_json
from ..course.gradebook import Ledger, open_gradebook, records
from ..lms.submission import printable
from ..lms.table import as_text
from ..results.publish import require_graded
from .answers import Written, written_answers

ENTERED, REVISED = "entered", "revised by the marker"
CONFLICT, CHANGED, UNKNOWN = "conflict", "the answer has changed", "no such answer"


class Given(NamedTuple):
    """One marker's mark for one version of an answer. `at` is when, in milliseconds by their clock."""

    code: str
    version: str
    marker: str
    share: float  # of the points, which may have changed since
    comment: str
    at: int


def _read(path: Path, assignment: str) -> Iterator[Given]:
    try:
        content = json.loads(path.read_bytes())
        if content["assignment"] != assignment:
            raise Refused(
                f"{path} holds marks for {printable(str(content['assignment']))}, not {assignment}."
            )
        for code, entry in content["marks"].items():
            if entry["score"] is not None:
                if not 0 <= (share := entry["score"] / entry["points"]) <= 1:
                    raise ValueError
                words = (str(entry["version"]), str(content["marker"]))
                yield Given(code, *words, share, str(entry["comment"] or "").strip(), int(entry["at"]))
    except Refused:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, ArithmeticError):
        raise Refused(
            f"{path} is not a file of marks, and nothing was merged. A marker gets one from Save my marks."
        ) from None


def merge(course: Course, assignment: str, files: Sequence[Path]) -> tuple[list[str], bool]:
    """Merge the files. Returns what to tell the instructor, and whether any mark needs their attention."""
    received = [given for path in files for given in _read(path, assignment)]
    require_graded(records(course, assignment), assignment)
    answers = {written.code: written for written in written_answers(course, assignment)}
    if received and not any(given.code in answers for given in received):
        raise Refused("None of these marks is for an answer in this course. Are they another course's?")
    log = course.root / "marks" / f"{assignment}.json"
    known = {Given(*row[:-1]): row[-1] for row in (json.loads(log.read_bytes()) if log.exists() else [])}
    history: dict[str, list[Given]] = {}
    for given in known:
        history.setdefault(given.code, []).append(given)
    new = sorted(set(received) - known.keys(), key=lambda given: (given.at, given))
    with open_gradebook(course) as gradebook:
        ledger = Ledger(gradebook, assignment)
        for given in new:
            earlier = history.setdefault(given.code, [])
            known[given] = _enter(given, answers.get(given.code), earlier, known, ledger)
            earlier.append(given)
        ledger.db.commit()
    # After the marks: a run that is killed in between finds them agreeing, and logs them then.
    write_json(log, [[*given, status] for given, status in known.items()])
    table = course.results(assignment) / "markers.csv"
    write_atomically(table, _table(known, answers))

    counts = Counter(given.marker for given in new if known[given] == ENTERED)
    lines = [f"{marker}: {count} entered." for marker, count in counts.items()] or [
        "No new marks were entered."
    ]
    troubles = [given for given in new if known[given] not in (ENTERED, REVISED)]
    for given in troubles:
        student, question, points = _row(given, answers)
        lines.append(f"NOT ENTERED: {given.marker}'s {points} for {student}, {question}: {known[given]}.")
    return [*map(printable, lines), f"Who gave each mark: {table}"], bool(troubles)


def _enter(
    given: Given, answer: Written | None, earlier: list[Given], known: dict[Given, str], ledger: Ledger
) -> str:
    """Put a mark into the gradebook if it may go there, and say what became of it."""
    if answer is None:
        return UNKNOWN
    if given.version != answer.version:
        return CHANGED
    own = [each for each in earlier if each.marker == given.marker]
    if any(each.at > given.at for each in own):
        return REVISED
    grade, comment = ledger.written(answer.record.student, answer.mark.cell)
    standing = [each for each in earlier if known[each] == ENTERED]

    def agrees(other: Given) -> bool:
        return abs(other.share * answer.mark.points - grade.manual_score) < 1e-3

    is_open = grade.manual_score is None or grade.needs_manual_grade
    if not (
        is_open or agrees(given) or (standing and all(each in own and agrees(each) for each in standing))
    ):
        givers = " and ".join(each.marker for each in standing if agrees(each)) or "you"
        return f"{CONFLICT} with the {grade.manual_score:g} that {givers} gave"
    text = comment.manual_comment or ""
    for each in standing:
        if each in own or is_open:
            known[each], text = REVISED if each in own else CHANGED, text.replace(each.comment, "", 1)
    grade.manual_score, grade.needs_manual_grade = round(given.share * answer.mark.points, 4), False
    comment.manual_comment = (
        text if given.comment in text else f"{text.strip()}\n\n{given.comment}"
    ).strip() or None
    return ENTERED


def _row(given: Given, answers: dict[str, Written]) -> tuple[str, str, Any]:
    if answer := answers.get(given.code):
        return answer.record.student, answer.mark.title, f"{given.share * answer.mark.points:.4g}"
    return given.code, "?", f"{given.share:.0%}"


def _table(known: dict[Given, str], answers: dict[str, Written]) -> bytes:
    table = csv.writer(text := io.StringIO())
    table.writerow(["student", "question", "mark", "marker", "outcome", "comment"])
    rows = ([*_row(given, answers), given.marker, status, given.comment] for given, status in known.items())
    table.writerows([*map(as_text, row)] for row in sorted(rows))
    return text.getvalue().encode("utf-8-sig", errors="replace")
