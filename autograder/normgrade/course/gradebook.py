"""Write marks into nbgrader's gradebook, and read them back with what the instructor has added."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import nbgrader.api
from nbgrader.api import (
    BaseCell,
    Comment,
    Grade,
    Gradebook,
    MissingEntry,
    Student,
    SubmittedAssignment,
    SubmittedNotebook,
)
from nbgrader.api import Notebook as NotebookEntry
from nbgrader.coursedir import CourseDirectory
from nbgrader.dbutil import ALEMBIC_DIR
from sqlalchemy import Select, select, text

from . import stored
from .errors import Refused
from .folder import Course
from .hooks import load_config
from .lateness import apply_lateness, late_policy
from .record import Record, Result

# nbgrader indexes none of these, so every read of one student's marks scans the whole class.
FOREIGN_KEYS = {
    "grade": "notebook_id",
    "comment": "notebook_id",
    "submitted_notebook": "assignment_id",
    "submitted_assignment": "student_id",
}
# Formgrader writes names into its pages as they are.
_LOOKALIKES = str.maketrans('<>"\\', "\u2039\u203a\u201d\u29f5")


def _schema_version() -> str:
    from alembic.script import ScriptDirectory  # only a new gradebook needs it

    return str(ScriptDirectory(ALEMBIC_DIR).get_current_head())


# nbgrader starts a process to find this out, which takes over two seconds.
nbgrader.api.get_alembic_version = _schema_version


def open_gradebook(course: Course) -> Gradebook:
    """The course's gradebook, to be used in a `with` block."""
    folder = CourseDirectory(config=load_config(course), root=str(course.root))
    return Gradebook(folder.db_url, folder.course_id)


def speed_up(course: Course) -> None:
    """Add the indexes that a large class needs."""
    with open_gradebook(course) as gradebook:
        for table, column in FOREIGN_KEYS.items():
            gradebook.db.execute(
                text(f"CREATE INDEX IF NOT EXISTS {table}_by_{column} ON {table} ({column})")
            )
        gradebook.db.commit()


def harmless(name: str) -> str | None:
    """A name as the gradebook keeps it."""
    return name.translate(_LOOKALIKES) or None


def name_parts(name: str) -> tuple[str | None, str | None]:
    """A first and a last name for the gradebook."""
    first, _, last = name.rpartition(" ")
    return harmless(first), harmless(last)


class Ledger:
    """One assignment's part of a gradebook."""

    def __init__(self, gradebook: Gradebook, assignment: str) -> None:
        self.db = gradebook.db()
        self.db.expire_on_commit = False
        self.notebook: NotebookEntry = gradebook.find_notebook(assignment, assignment)
        self.graded = {cell.name: cell for cell in (*self.notebook.grade_cells, *self.notebook.task_cells)}
        self.commented = [*self.notebook.solution_cells, *self.notebook.task_cells]

    def find(self, student: str) -> tuple[SubmittedAssignment, SubmittedNotebook] | None:
        """A student's entries, as they are now."""
        query = select(SubmittedAssignment, SubmittedNotebook).join(SubmittedAssignment.notebooks)
        query = self._about([student], query).execution_options(populate_existing=True)
        return self.db.execute(query).first()

    def find_or_add(self, student: str) -> tuple[SubmittedAssignment, SubmittedNotebook]:
        """As nbgrader's `add_submission`, but leaving the commit to the caller."""
        if entries := self.find(student):
            return entries
        submission = _submission(self.db, self.notebook.assignment_id, student)
        grades = [Grade(cell_id=cell.id) for cell in self.graded.values()]
        comments = [Comment(cell_id=cell.id) for cell in self.commented]
        notebook = SubmittedNotebook(
            notebook_id=self.notebook.id, assignment=submission, grades=grades, comments=comments
        )
        self.db.add(notebook)
        return submission, notebook

    def enter(
        self, student: str, name: str, submitted: datetime | None, result: Result, changed: set[str]
    ) -> None:
        """Enter automatic marks in one transaction. `changed` names the cells whose answers are new."""
        person = _student(self.db, student)
        if name and not person.first_name and not person.last_name:
            person.first_name, person.last_name = name_parts(name)
        if not result.problem or self.find(student):  # to nbgrader, an entry without marks is a zero
            submission, notebook = self.find_or_add(student)
            submission.timestamp = submitted
            earned = {self.graded[mark.cell].id: mark.earned for mark in result.marks}
            changed = {self.graded[cell].id for cell in changed if cell in self.graded}
            for grade in notebook.grades:
                grade.auto_score = earned.get(grade.cell_id)
                if grade.manual_score is None:
                    grade.needs_manual_grade = grade.auto_score is None
                elif grade.cell_id in changed:
                    grade.needs_manual_grade = True
        self.db.commit()

    def entries(
        self, students: Collection[str] = ()
    ) -> dict[str, tuple[SubmittedAssignment, SubmittedNotebook | None]]:
        """The entries of these students, or of all. One that only holds an extension has no notebook."""
        query = select(SubmittedAssignment, SubmittedNotebook).outerjoin(SubmittedAssignment.notebooks)
        return {row[0].student_id: row for row in self.db.execute(self._about(students, query))}

    def by_cell(self, table: Any, students: Collection[str], *columns: Any) -> dict[str, dict[str, Any]]:
        """Columns of `Grade` or `Comment`, by student and then by cell, in one query."""
        query = select(SubmittedAssignment.student_id, BaseCell.name, *columns).select_from(table)
        query = query.join(table.cell).join(table.notebook).join(SubmittedNotebook.assignment)
        found: dict[str, dict[str, Any]] = defaultdict(dict)
        for row in self.db.execute(self._about(students, query)):
            found[row.student_id][row.name] = row
        return found

    def to_mark(self) -> set[tuple[str, str]]:
        """Each student and cell whose answer has no mark, or has changed since it got one."""
        grades = self.by_cell(Grade, (), Grade.needs_manual_grade)
        return {(student, cell) for student in grades for cell, row in grades[student].items() if row[-1]}

    def written(self, student: str, cell: str) -> tuple[Grade, Comment]:
        """The mark and the comment of a written answer, to be changed."""
        _, notebook = self.find_or_add(student)
        return (
            next(grade for grade in notebook.grades if grade.name == cell),
            next(comment for comment in notebook.comments if comment.name == cell),
        )

    def _about(self, students: Collection[str], query: Select) -> Select:
        query = query.where(SubmittedAssignment.assignment_id == self.notebook.assignment_id)
        return query.where(SubmittedAssignment.student_id.in_(students)) if students else query


def _student(db: Any, student: str) -> Student:
    db.add(person := db.get(Student, student) or Student(id=student))
    return person


def _submission(db: Any, assignment_id: str, student: str) -> SubmittedAssignment:
    key = {"assignment_id": assignment_id, "student_id": _student(db, student).id}
    db.add(entry := db.query(SubmittedAssignment).filter_by(**key).first() or SubmittedAssignment(**key))
    return entry


def records(course: Course, assignment: str, students: Collection[str] = ()) -> Iterator[Record]:
    """What is due to everyone who has handed in, or to `students` among them, in order of id.

    Every screen, page and export takes its marks from here. Late penalties are brought up to date.
    """
    policy = late_policy(load_config(course))
    everyone = [each for each in stored.students(course, assignment) if not students or each in students]
    with open_gradebook(course) as gradebook:
        names = {
            row[0]: row[1:] for row in gradebook.db.query(Student.id, Student.first_name, Student.last_name)
        }
        try:
            ledger = Ledger(gradebook, assignment)
        except MissingEntry:  # the assignment has not been released
            yield from (_record(course, assignment, each, names.get(each), None) for each in everyone)
            return
        due, entries = ledger.notebook.assignment.duedate, ledger.entries(students)
        grades = ledger.by_cell(
            Grade, students, Grade.manual_score, Grade.extra_credit, Grade.needs_manual_grade
        )
        comments = ledger.by_cell(Comment, students, Comment.manual_comment)
        points = {name: cell.max_score for name, cell in ledger.graded.items()}
        for student in everyone:
            submission, notebook = entries.get(student, (None, None))
            record = _record(course, assignment, student, names.get(student), points if notebook else None)
            if submission and due and (submission.extension or timedelta()) > timedelta():
                record.extended_to = due + submission.extension
            if submission and notebook and not record.problem:
                record.submitted = submission.timestamp
                _merge(record, grades[student], comments[student])
                apply_lateness(record, due, policy)
                if record.penalty != (notebook.late_submission_penalty or 0.0):
                    notebook.late_submission_penalty = record.penalty
                    ledger.db.commit()
            yield record


def _record(
    course: Course, assignment: str, student: str, name: tuple | None, points: dict[str, float] | None
) -> Record:
    """A student's automatic marks, if they are of the work in submitted/ and on the gradebook's `points`."""
    kept = stored.load(course, student, assignment)
    result, receipt, to_do = kept.result, kept.receipt, ""
    if result.problem == stored.NOT_GRADED or stored.is_superseded(course, student, assignment, kept):
        receipt, to_do = stored.load_receipt(course, student, assignment) or receipt, stored.NOT_GRADED
    elif not result.problem and points != {mark.cell: mark.points for mark in result.marks}:
        to_do = "The points have changed since this was graded. Run `normgrade grade`."
    record = Record(student, receipt, [], [], to_do or result.problem)
    if not record.problem:
        record.marks, record.repairs = result.marks, result.repairs
    record.is_pending = bool(to_do) and course.submitted(student, assignment).is_dir()
    if name and any(name) and name != name_parts(receipt.name):
        record.name = " ".join(filter(None, name))
    return record


def _merge(record: Record, grades: dict[str, Any], comments: dict[str, Any]) -> None:
    """Bring manual marks, extra credit and comments into a record."""
    for mark in record.marks:
        grade = grades[mark.cell]
        if (manual := grade.manual_score) is not None:
            mark.earned = manual
            if grade.needs_manual_grade and mark.points:
                record.has_stale_mark = True
                record.repairs.append(
                    f"{mark.title} has changed since it was marked by hand, and will be marked again."
                )
            if manual > mark.points:
                record.repairs.append(f"{mark.title} was marked {manual:g}, out of {mark.points:g}.")
        if grade.extra_credit and mark.earned is not None:
            mark.earned += grade.extra_credit
        written = (comments[cell].manual_comment for cell in mark.answer_cells if cell in comments)
        mark.comment = "\n\n".join(filter(None, written))


def set_due_date(course: Course, assignment: str, when: datetime | None, student: str | None) -> None:
    """Set or remove the assignment's due date or, as an extension of it, set one student's."""
    due = when and when.astimezone(UTC).replace(tzinfo=None)
    with open_gradebook(course) as gradebook:
        entry = gradebook.update_or_create_assignment(assignment)
        if student is None:
            extended = [each for each in entry.submissions if each.extension is not None and entry.duedate]
            if extended and not due:
                raise Refused(
                    f"The due date of {assignment} cannot be removed, as extensions count from it "
                    f"({', '.join(each.student_id for each in extended)}). Set a later date instead."
                )
            for submission in extended:  # nbgrader counts from the due date, but a time was promised
                submission.extension = submission.duedate - due
            entry.duedate = due
        elif not due or not entry.duedate:
            raise Refused(f"{assignment} has no due date to extend. Set one first, without --student.")
        elif not gradebook.db.get(Student, student) and student not in stored.students(course, assignment):
            raise Refused(
                f"The course has no student {student!r}. Ids are the folder names in submitted/. Add them "
                "in formgrader's Manage Students, or give the extension after grading."
            )
        elif due < entry.duedate:
            raise Refused(f"An extension cannot end before the due date, {entry.duedate} UTC.")
        else:
            _submission(gradebook.db, entry.id, student).extension = due - entry.duedate or None
        gradebook.db.commit()
