"""Judge an answer: mark it on the fixed cases and, if it is wrong, find out why."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..drivers import Observation, Probe
from .attempt import Attempt
from .compare import numeric
from .diagnosis.diagnose import Diagnosis
from .diagnosis.heuristics import wrong_shape
from .examples import TORCH_DRIVERS, failing_example
from .exercise import Exercise
from .failures import told
from .findings import Line, Mistake
from .report import Report
from .slots import filled
from .trials import Trial, trials_of

GATES = "shape and dtype; the input is left unchanged"
FLOAT64_SOURCES = (
    " float64 usually comes from np.ones, np.zeros or np.eye without dtype=, or from an array of integers "
    "or a NumPy scalar, such as np.sqrt(n), in the arithmetic."
)


def judge(exercise: Exercise, run: Callable[[Probe], Observation], seed: int) -> Report:
    """Mark one answer.

    Parameters
    ----------
    exercise
        What the answer should do.
    run
        Tries a probe on the answer, here or in another process. What it returns is not trusted.
    seed
        Chooses the values of the inputs. Their shapes and kinds, and so the verdict, do not depend on it.
    """
    with np.errstate(all="ignore"):
        return _judge(exercise, Attempt(run), seed)


def _judge(exercise: Exercise, attempt: Attempt, seed: int) -> Report:
    trials = trials_of(exercise, seed)
    failures = [(trial, failure) for trial in trials.marked if (failure := attempt[trial].failure)]
    blank = len(failures) == len(trials.marked) and all(failure.kind == "blank" for _, failure in failures)
    if attempt.final or blank:
        failure = attempt.final or failures[0][1]
        return Report(
            exercise.name, 0.0, exercise.section, notes=told(exercise, failure), failure=failure.kind
        )

    breaches = list(_changed_inputs(exercise, attempt, trials.marked))
    lost = {part.label for part in exercise.scored} if breaches else set()
    wrong = [(t, output) for t in trials.marked for output in t.expected if not attempt.right(t, output)]
    wrong_outputs = list(dict.fromkeys(output for _, output in wrong))
    for trial in trials.marked:
        for output in trial.expected:
            breach = _breach(trial, attempt[trial], output, values_right=output not in wrong_outputs)
            breaches += [breach] if breach else []
            if breach or (trial, output) in wrong:
                lost.add(exercise.part_of(trial.case, output))

    score, parts = _score(exercise, lost)
    if not lost:
        return Report(exercise.name, 1.0, exercise.section, (Line(GATES, True), *parts))

    diagnosis = Diagnosis(attempt, trials, wrong_outputs)
    notes = [filled(note, exercise.words) for note in diagnosis.notes]
    if failures:
        notes[:0] = told(exercise, failures[0][1])
    # A wrong shape is a sighting, not a mistake: any number of mistakes give one.
    sightings = {breach.topic: breach.sentence for breach in reversed(breaches) if not breach.key}
    notes[:0] = sightings.values()
    # Nor is a lost axis of length 1 the mistake, if other inputs lose longer ones.
    breached = [breach for breach in breaches if breach.key and breach.topic not in sightings]
    findings: dict[str, Mistake] = {}
    for mistake in diagnosis.mistakes + breached:
        findings.setdefault(mistake.key, exercise.placed(mistake))
    gates = [Line(GATES, not breaches)] if breaches or not failures else []  # an error hides the shapes
    said = {finding.sentence for finding in findings.values()}
    return Report(
        exercise.name,
        score,
        exercise.section,
        lines=(*gates, *parts) if len(failures) < len(trials.marked) else (),
        findings=tuple(findings.values()),
        notes=tuple(note for note in dict.fromkeys(notes) if note not in said),
        example=failing_example(attempt, trials, wrong),
        picture=diagnosis.picture,
        failure=failures[0][1].kind if failures else "",
    )


def _score(exercise: Exercise, lost: set[str]) -> tuple[float, list[Line]]:
    earned: dict[str, float] = {}
    lines = []
    for part in exercise.scored:
        lacking = [label for label in part.needs if label not in earned]
        if part.label not in lost and not lacking:
            earned[part.label] = part.weight
        label = f"{part.label} (counts once this is right: {lacking[0]})" if lacking else part.label
        lines.append(Line(label, part.label in earned))
    return sum(earned.values()) / sum(part.weight for part in exercise.scored), lines


def _changed_inputs(exercise: Exercise, attempt: Attempt, trials: Sequence[Trial]) -> Iterator[Mistake]:
    for trial in trials:
        changed = [n for n in trial.arguments if n in attempt[trial].changed and n not in exercise.may_change]
        if changed:
            how = (
                "That happens, for example, when you assign to an entry, or use -= or *=."
                if isinstance(trial.arguments[changed[0]], np.ndarray)
                else "That happens, for example, when you assign to an entry, or call pop or update."
            )
            names = " and ".join(changed)
            sentence = f"Your answer changes the caller's {names}, which it should leave alone. {how}"
            sentence += " Work on a copy, or build a new one."
            yield Mistake("input-changed", sentence)


def _breach(trial: Trial, seen: Observation, output: str, values_right: bool) -> Mistake | None:
    """What is wrong with the shape or the dtype of an output. Without a key it is only a sighting."""
    right, yours = trial.expected[output], seen.outputs.get(output)
    if seen.failure or numeric(right) is None:
        return None
    if yours is None or numeric(yours) is None:
        return Mistake("", f"Your answer gave no numbers for {output}.", topic=output)
    if (shape := np.shape(yours)) != np.shape(right):
        sentence = wrong_shape(output, shape, np.shape(right))
        if np.squeeze(yours).shape != np.squeeze(right).shape:
            return Mistake("", sentence, topic=output)
        if len(shape) < np.ndim(right):
            return Mistake("axis-dropped", f"{sentence} Keep the axes of length 1.", topic=output)
        return Mistake(
            "extra-axis",
            f"{sentence} Broadcasting hides an axis of length 1 until it does harm.",
            topic=output,
        )
    # A single number may be a Python float or any NumPy scalar.
    if not shape or right.dtype.kind != "f":
        return None
    dtype = "bfloat16" if str(seen.outputs.get(f"{output}.dtype")) == "bfloat16" else yours.dtype.name
    if dtype != trial.case.dtype:
        sentence = f"Given {trial.case.dtype}, your {output} is {dtype}."
        if values_right:
            sentence = f"Your {output} has the right values, but given {trial.case.dtype} it is {dtype}."
        sentence += " It must keep the input's dtype."
        if dtype == "float64" and not trial.exercise.driver.startswith(TORCH_DRIVERS):
            sentence += FLOAT64_SOURCES
        return Mistake("dtype-changed", sentence)
    return None
