"""Rebuild a submission on the released notebook, taking only what the student wrote.

The student's cells keep their order.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from .assignment import Assignment
from .cells import CHECK_CALL, Cell, Slot, checked_exercise, comparable, definitions
from .parse import Found, Submitted, Unusable, read_notebook
from .sweeps import keep_sweeps_as_saved
from .written import join_written, stray_text


class Rebuilt(NamedTuple):
    """The cells to run, and what had to be mended."""

    cells: list[Cell]
    repairs: list[str]
    stray_text: str = ""  # what the student wrote outside the answers, which may be meant as one


def rebuild(assignment: Assignment, content: bytes) -> Rebuilt:
    """Put a submitted notebook into the assignment's shape. Raises `Unusable` if it has none of it."""
    submitted = read_notebook(content)
    found = list(_as_worded_now(assignment, submitted.cells))
    repairs: list[str] = []
    # What follows the + is a digest of the text. An upgrade alone makes no other release.
    if submitted.version and submitted.version.rpartition("+")[2] != assignment.version.rpartition("+")[2]:
        repairs.append(
            f"The notebook is of release {submitted.version}, and was graded against {assignment.version}."
        )
    claims = _claims(assignment.slots, found)
    holders = _holders(assignment.slots, found, claims, repairs)
    _require_this_assignment(assignment, submitted, holders)

    held = {position: slot for slot, position in holders.items()}
    cells: list[Cell] = []
    edited: list[str] = []
    for position, cell in enumerate(found):
        if position in held:
            cells += _fill(held[position], cell, repairs, edited)
        elif cell.source.strip() and not _is_untouched(claims[position], cell):
            cells.append(_added(cell, claims[position]))
    if edited:
        repairs.append(f"Locked cells were restored, and their edits kept beside them: {', '.join(edited)}.")
    stray = stray_text(cells, assignment)
    cells = join_written(cells, repairs)
    _restore_missing(assignment.slots, cells, repairs)
    keep_sweeps_as_saved(cells)
    defined = Counter(name for cell in cells if cell.kind == "code" for name in definitions(cell.source))
    repairs += [
        f"{name} is defined {defined[name]} times. It was marked at its check cell and again after the last "
        "cell, and the higher mark counts."
        for slot in assignment.slots
        if slot.role == "check" and defined[name := checked_exercise(slot.original)] > 1
    ]
    return Rebuilt(cells, repairs, stray)


def _as_worded_now(assignment: Assignment, cells: list[Found]) -> Iterator[Found]:
    """The cells without the text that an earlier release handed out."""
    released = {slot.grade_id: slot.released for slot in assignment.slots if slot.grade_id}
    for cell in cells:
        if cell.kind == "code" or comparable(cell.source) not in assignment.former_text:
            yield cell
        elif cell.grade_id in released:
            yield cell._replace(source=released[cell.grade_id])


def _claims(slots: tuple[Slot, ...], found: list[Found]) -> list[Slot | None]:
    """The slot that each cell seems to come from, by nbgrader's id, Jupyter's id or its text."""
    by_grade_id = {slot.grade_id: slot for slot in slots if slot.grade_id}
    by_id = {slot.id: slot for slot in slots}
    texts = Counter(comparable(slot.released) for slot in slots)
    by_text = {text: slot for slot in slots if texts[text := comparable(slot.released)] == 1 and text}
    return [
        by_grade_id.get(cell.grade_id) or by_text.get(comparable(cell.source)) or by_id.get(cell.id)
        for cell in found
    ]


def _holders(
    slots: tuple[Slot, ...], found: list[Found], claims: list[Slot | None], repairs: list[str]
) -> dict[Slot, int]:
    """The position of the cell that fills each slot, where there is one."""
    holders: dict[Slot, int] = {}
    recognized = 0
    for index, slot in enumerate(slots):
        copies = [position for position, claim in enumerate(claims) if claim is slot]
        if len(copies) > 1 and slot.grade_id:
            repairs.append(f"The cell {slot.grade_id} was duplicated or split; its parts were kept in order.")
        if not copies and slot.is_students:
            after = max((holders.get(earlier, -1) for earlier in slots[:index]), default=-1)
            copies = _lookalikes(slot, found, claims, after)
        if copies:
            copies = [position for position in copies if found[position].kind == slot.kind] or copies
            # Prose is read from its first part on; of code, the last part counts.
            holders[slot] = copies[-1] if slot.is_students and slot.kind == "code" else copies[0]
            claims[holders[slot]] = slot
            recognized += slot.is_students and found[holders[slot]].grade_id != slot.grade_id
    if recognized:
        repairs.append(
            f"{recognized} answer cell(s) had lost their metadata, and were recognized without it."
        )
    return holders


def _lookalikes(slot: Slot, found: list[Found], claims: list[Slot | None], after: int) -> list[int]:
    """Unclaimed cells that define what the slot's stub defines or, failing that, stand in its place."""
    names = set(definitions(slot.released)) if slot.kind == "code" else set()
    if names:
        return [
            position
            for position, cell in enumerate(found)
            if claims[position] is None and cell.kind == "code" and names & set(definitions(cell.source))
        ]
    for position in range(after + 1, len(found)):
        if claims[position] is not None:
            break
        if found[position].kind == slot.kind:
            return [position]
    return []


def _require_this_assignment(assignment: Assignment, submitted: Submitted, holders: dict[Slot, int]) -> None:
    if submitted.assignment == assignment.name:
        return
    answers = [slot for slot in assignment.slots if slot.is_students]
    exercises = {checked_exercise(slot.original) for slot in assignment.slots if slot.role == "check"}
    defined = {name for cell in submitted.cells for name in definitions(cell.source)}
    defined |= {cell.grade_id for cell in submitted.cells}
    present = len(exercises & defined) if exercises else sum(slot in holders for slot in answers)
    # Another assignment may well reuse a function or two of this one.
    if submitted.assignment and 2 * present <= len(exercises or answers):
        raise Unusable(f"This is the notebook of {submitted.assignment}, not of {assignment.name}.")
    if not present:
        raise Unusable(f"The notebook holds none of the answers of {assignment.name}. Is it another one?")


def _is_untouched(slot: Slot | None, cell: Found) -> bool:
    """Whether a cell is the release's own and adds nothing."""
    return bool(slot and slot.role != "answer" and comparable(cell.source) == comparable(slot.released))


def _added(cell: Found, copy_of: Slot | None) -> Cell:
    kind = "markdown" if copy_of and copy_of.kind == "markdown" and copy_of.is_students else cell.kind
    is_demo = bool(copy_of and copy_of.is_demo)
    return _as_submitted(cell, kind, is_demo=is_demo)


def _as_submitted(cell: Found, kind: str, slot: Slot | None = None, is_demo: bool = False) -> Cell:
    return Cell(
        kind,
        cell.source,
        slot,
        is_demo,
        attachments=cell.attachments,
        ran_at=cell.ran_at,
        outputs=cell.outputs,
    )


def _fill(slot: Slot, cell: Found, repairs: list[str], edited: list[str]) -> list[Cell]:
    name = slot.grade_id or f"starting {slot.released[:30]!r}"
    if cell.kind != slot.kind and (slot.grade_id or slot.kind == "code"):
        repairs.append(f"The cell {name} had been turned into {cell.kind}, and was turned back.")
    if slot.is_students:
        return [_as_submitted(cell, slot.kind, slot)]
    own = Cell(slot.kind, slot.released, slot, is_demo=slot.is_demo)
    if _is_untouched(slot, cell):
        return [own]
    if slot.kind == "code" and not slot.is_demo:
        edited.append(name)
    # An edit may add an import that an answer needs, or hold the answer itself.
    if slot.role == "given":
        return [own, _added(cell, slot)]
    parts = CHECK_CALL.split(f"{cell.source}\n", maxsplit=1) if slot.role == "check" else [cell.source]
    above, *below = ([_added(cell._replace(source=part), slot)] if part.strip() else [] for part in parts)
    return [*above, own, *(below[0] if below else [])]


def _restore_missing(slots: tuple[Slot, ...], cells: list[Cell], repairs: list[str]) -> None:
    """Put back each missing cell after the one that it follows in the release, and set-up before its use."""
    order = {slot: index for index, slot in enumerate(slots)}
    present, furthest = {cell.slot for cell in cells}, -1
    in_place = []
    for cell in cells:
        if cell.slot and cell.role == "answer":
            furthest = max(furthest, order[cell.slot])
        if not (cell.slot and cell.role == "given" and order[cell.slot] < furthest):
            in_place.append(cell)
    cells[:] = in_place
    position = -1
    for slot in slots:
        if (at := next((at for at, cell in enumerate(cells) if cell.slot is slot), None)) is not None:
            position = at
        else:
            position += 1
            cells.insert(
                position, Cell(slot.kind, slot.released, slot, slot.is_demo, absent=slot.is_students)
            )
    if missing := [slot.grade_id for slot in slots if slot not in present and slot.grade_id]:
        repairs.append(f"Missing cells were put back: {', '.join(missing)}.")
