"""Pick the notebook out of everything that a student handed in at one time."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from normgrade.lms.errors import Refused
from normgrade.lms.files import MB, File, list_inner_zip
from normgrade.lms.labels import recency, rival_names
from normgrade.lms.lms_layouts import is_whole_download, lms_of, own_name
from normgrade.lms.timestamps import EXCHANGE_FILES
from normgrade.lms.uploads import COPY_NUMBER, Upload, order_of

MAX_NOTEBOOK_BYTES = 100 * MB
MAX_STUDENT_BYTES = 1000 * MB
MAX_STUDENT_FILES = 50_000
MAX_STUDENT_ZIPS = 50
MAX_MODULES, MAX_MODULE_BYTES = 50, MB

# At the start of a line of source, so neither in a comment nor in a traceback.
_STUB = re.compile(rb'(?:"|\\n) *raise NotImplementedError')
_LISTED = 4


@dataclass(frozen=True, slots=True)
class Submission:
    """One attempt by one student or team."""

    student: str  # safe as an nbgrader id and as a folder name
    name: str = ""
    notebook: Path | None = None  # a copy; None if there is a `problem`
    files: tuple[Path, ...] = ()  # copies of the Python modules that lay beside it
    problem: str = ""
    source: str = ""  # its name in the download
    submitted: datetime | None = None  # naive UTC, as nbgrader keeps it
    late: bool = False  # the LMS said so
    notes: tuple[str, ...] = ()
    return_as: str = ""  # where the LMS wants feedback in a zip; empty if it takes none
    rivals: tuple[str, ...] = ()  # names under which it holds work on the assignment, if several
    other_files: tuple[str, ...] = ()  # neither notebooks nor modules; one may hold a written answer
    order: int = 0  # larger for what the LMS received later; 0 if that is not known
    time_unknown: bool = False  # it may be late, but its time is missing or cannot be read
    as_of: int = 0  # the date of its files in the download, in the form of an `order`
    earlier: tuple["Submission", ...] = ()  # the download's other attempts by this student, oldest first


@dataclass
class _Reading:
    """Reads one student's files within their allowance, and remembers which would not open."""

    stack: ExitStack
    bytes_left: int = MAX_STUDENT_BYTES
    files_left: int = MAX_STUDENT_FILES
    zips_left: int = MAX_STUDENT_ZIPS
    faults: dict[File, str] = field(default_factory=dict)

    def unpack(self, upload: Upload) -> Iterator[Upload]:
        """The upload itself or, for a zip that opens, the files in it."""
        inner = self._open_zip(upload.file) if upload.file.is_zip else []
        if not inner:
            yield upload
        for file in inner:
            yield from self.unpack(replace(upload, file=file))

    def read(self, file: File, limit: int) -> bytes | None:
        content = io.BytesIO()
        try:
            if file.size > limit:
                raise Refused(f"it is larger than the limit of {limit // MB} MB")
            self._spend(file.size)
            file.copy_to(content)
        except Refused as refusal:
            self.faults[file] = str(refusal)
            return None
        return content.getvalue()

    def _open_zip(self, file: File) -> list[File]:
        try:
            self.zips_left -= 1
            if self.zips_left < 0:
                raise Refused(f"one student's submission may hold {MAX_STUDENT_ZIPS} zips")
            self._spend(file.size)
            inner = [found for found in list_inner_zip(file, self.stack) if not found.is_system_file]
            if len(inner) > self.files_left:
                raise Refused(f"one student's zips may hold {MAX_STUDENT_FILES:,} files")
        except Refused as refusal:
            self.faults[file] = str(refusal)
            return []
        self.files_left -= len(inner)
        return inner

    def _spend(self, size: int) -> None:
        if size > self.bytes_left:
            raise Refused(f"one student's submission may unpack to {MAX_STUDENT_BYTES // MB:,} MB")
        self.bytes_left -= size


def collect(student: str, name: str, uploads: list[Upload], assignment: str, folder: Path) -> Submission:
    """Copy the notebook that counts into `folder`, and account for every other file in a note."""
    with ExitStack() as stack:
        reading = _Reading(stack)
        work = [found for upload in uploads if not upload.is_receipt for found in reading.unpack(upload)]
        chosen, content, alike = _choose(work, assignment, reading)
        latest = chosen or max(work or uploads, key=lambda upload: upload.order)
        submission = Submission(
            student,
            name,
            source=str(latest.file.path),
            submitted=latest.submitted,
            late=latest.late,
            return_as=latest.return_as,
            rivals=tuple(rival_names([file.path for file in alike], assignment) if len(alike) > 1 else ()),
            order=max(upload.order for upload in uploads),
            time_unknown=latest.time_unknown,
            as_of=max(order_of(upload.file.modified) for upload in uploads),
        )
        if not lms_of(uploads[0].file.path) and is_whole_download([upload.file for upload in work]):
            return replace(submission, problem="This holds several students' work. Grade it as a download.")
        if chosen is None:
            handed_in = _listing([upload.file for upload in work], reading) or "no file"
            return replace(submission, problem=f"No notebook that could be read. Handed in: {handed_in}.")
        folder.mkdir(parents=True)
        notebook = folder / f"{assignment}.ipynb"
        notebook.write_bytes(content)
        modules = _copy_modules(work, chosen, folder, reading)
    unused = [upload.file for upload in work if upload is not chosen and upload.file not in modules]
    unused = [file for file in unused if file.path.name not in EXCHANGE_FILES[1:]]
    return replace(
        submission,
        notebook=notebook,
        files=tuple(sorted(set(modules.values()))),
        notes=tuple(_notes(chosen, unused, assignment, reading)),
        other_files=tuple(_shown(file) for file in unused if not file.is_notebook)[:_LISTED],
    )


def _choose(
    work: list[Upload], assignment: str, reading: _Reading
) -> tuple[Upload | None, bytes, list[File]]:
    """The best readable notebook, and all that are as fit to grade."""
    best: tuple[tuple, Upload | None, bytes] = ((), None, b"")
    by_fitness: dict[tuple, list[File]] = defaultdict(list)
    for upload in work:
        if upload.file.is_notebook and (content := reading.read(upload.file, MAX_NOTEBOOK_BYTES)) is not None:
            rank = _rank(upload, content, assignment)
            by_fitness[rank[0]].append(upload.file)
            if rank > best[0]:
                best = rank, upload, content
    return *best[1:], by_fitness[max(by_fitness, default=())]


def _rank(upload: Upload, content: bytes, assignment: str) -> tuple:
    """Orders the notebooks of one attempt. A student may add the chapter, a blank copy or other work."""
    stem = re.split(r"(?i)\.ipynb", own_name(upload.file))[0]
    copy = COPY_NUMBER.search(stem)
    is_whole, has_graded_cells = content.rstrip().endswith(b"}"), b'"grade_id"' in content
    names_assignment = assignment in stem.lower() or assignment.encode() in content
    return (
        (is_whole, has_graded_cells and names_assignment, not upload.file.is_checkpoint, has_graded_cells),
        upload.order if upload.return_as else 0,  # Canvas numbers each file
        -len(_STUB.findall(content)),
        recency(_shown(upload.file)),
        COPY_NUMBER.sub("", stem) == assignment,
        int(copy[1] or copy[2]) if copy else 0,
        -len(upload.file.path.parts),
    )


def _copy_modules(work: list[Upload], chosen: Upload, folder: Path, reading: _Reading) -> dict[File, Path]:
    """Copy the `.py` files that the notebook could import."""
    copies: dict[File, Path] = {}
    for upload in sorted(work, key=lambda upload: upload.order):
        file, module = upload.file, COPY_NUMBER.sub("", own_name(upload.file).removesuffix(".py"))
        beside = file.path.parent == chosen.file.path.parent
        importable = file.path.suffix == ".py" and module.isidentifier() and len(module) < 60
        if beside and importable and len(copies) < MAX_MODULES:
            content = reading.read(file, MAX_MODULE_BYTES)
            if content is not None:
                copies[file] = folder / f"{module}.py"
                copies[file].write_bytes(content)
    return copies


def _notes(chosen: Upload, unused: list[File], assignment: str, reading: _Reading) -> Iterator[str]:
    if chosen.file.is_checkpoint:
        yield f"Graded the automatic checkpoint {_shown(chosen.file)}, as no better notebook was found."
    elif own_name(chosen.file) != f"{assignment}.ipynb":
        yield f"Took {_shown(chosen.file)} as {assignment}.ipynb."
    if unused:
        yield f"Also handed in, not graded: {_listing(unused, reading)}."


def _listing(files: list[File], reading: _Reading) -> str:
    """Names the files that matter most first, and counts what a long list leaves out."""
    files = sorted(files, key=lambda file: (file not in reading.faults, not file.is_notebook))
    names = [_shown(f) + (f" ({reading.faults[f]})" if f in reading.faults else "") for f in files[:_LISTED]]
    return ", ".join(names) + (f" and {len(files) - _LISTED:,} more" if len(files) > _LISTED else "")


def _shown(file: File) -> str:
    """A file's place within the student's work, safe to print on a terminal."""
    top, *rest = file.path.parts
    outer = (
        [own_name(replace(file, path=file.path.parents[-2]))] if rest and top.lower().endswith(".zip") else []
    )
    return printable("/".join([*outer, *rest]) or own_name(file))


def printable(text: str) -> str:
    """`text` with control characters spelled out."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda control: ascii(control[0])[1:-1], text)
