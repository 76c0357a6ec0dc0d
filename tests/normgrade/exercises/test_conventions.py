"""Under each option of every convention, the statement, the solution and the marks all follow."""

import pytest
from tests.normgrade.exercises.answering import CHECKED, FILES, judged, keys
from tests.normgrade.exercises.test_mistakes import predicted_answer

from normgrade.checking import judge
from normgrade.checking.compare import Target
from normgrade.checking.prediction import predictor_of
from normgrade.checking.trials import trials_of
from normgrade.exercises import find
from normgrade.exercises.notebooks import assignment_notebook


def variants(name):
    book = find(name)
    return [book.varied({key: 1}) for key in book.conventions]


def test_each_option_has_its_own_right_answer(checked):
    book = find(checked)
    assert book.conventions
    for varied in variants(checked):
        assert judged(varied, varied.code).passed, judged(varied, varied.code)
        (option,) = (varied.chosen[name] for name in varied.variant)
        public = judged(varied, book.code)
        assert not public.passed
        assert any(f"Here you should {option.does}." in said for said in public.mistakes), public
        unasked = judged(book, varied.code)
        # Under the book's conventions, a fork or a symptom has its own sentence for it.
        own = {option.fork.key} if option.fork else {mistake.key for mistake in book.symptoms.values()}
        named = {key.rpartition(":")[2] for key in keys(unasked)}
        assert own & named or option.does in str(unasked.mistakes), unasked


@pytest.mark.slow
def test_options_that_differ_in_a_number_are_told_apart(checked):
    book = find(checked)
    for key, options in book.conventions.items():
        last = book.varied({key: len(options) - 1})
        for number in range(1, len(options) - 1) if FILES[checked].points else ():
            said = judged(last, book.varied({key: number}).code).mistakes
            assert f"You {options[number].does}. Here you should {options[-1].does}." in said


def test_all_conventions_can_be_varied_at_once(checked):
    book = find(checked)
    varied = book.varied(dict.fromkeys(book.conventions, 1))
    for trial in trials_of(varied, 0).marked:
        predicted = trial.predict(frozenset())
        for output in predicted.keys() & trial.expected.keys():
            assert Target(trial.expected[output], trial.tolerance).matches(predicted[output]), (
                trial.case.title
            )


@pytest.mark.slow
def test_other_mistakes_are_still_named(checked):
    for varied in variants(checked):
        others = {mistake for options in predictor_of(varied).others.values() for mistake in options}
        forks = [slip for slip in trials_of(varied, 0).marked[0].forks if slip.mistake not in others]
        named = (
            keys(judge(varied, predicted_answer(varied, frozenset([slip])), 0)) == {slip.stated().key}
            for slip in forks
        )
        assert any(named) or not (varied.mistakes or varied.model or varied.shared)


@pytest.mark.parametrize(
    "folder", sorted({FILES[name].path.parent for name in CHECKED}), ids=lambda f: f.name
)
def test_an_assignment_states_each_option(folder):
    """A convention is the assignment's: exercises that share its name are varied together."""

    def statements(varied):
        return [cell.source for cell in assignment_notebook(folder, varied).cells if not cell.metadata]

    exercises = [find(name) for name in CHECKED if FILES[name].path.parent == folder]
    for name in {name for exercise in exercises for name in exercise.conventions}:
        sharing = [exercise for exercise in exercises if name in exercise.conventions]
        (count,) = {len(exercise.conventions[name]) for exercise in sharing}
        texts = [statements({e.name: e.varied({name: number}) for e in sharing}) for number in range(count)]
        assert len({tuple(text) for text in texts}) == count, name


def test_a_clause_has_a_slot(checked):
    for name, options in find(checked).conventions.items():
        if options[-1].clause:
            assert f"<<{name}|" in FILES[checked].path.read_text(encoding="utf-8")
