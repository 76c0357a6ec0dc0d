import json

import numpy as np
import pytest
from tests.normgrade.exercises.answering import CHECKED
from tests.normgrade.exercises.answers import ch02_passes as passes

from normgrade import assess
from normgrade.checking import judge
from normgrade.checking.trials import trials_of
from normgrade.drivers import Failure, Observation, observe
from normgrade.exercises import find

FORGERIES = {
    "text": lambda right: "<script>",
    "a list": lambda right: [[1, 2], [3]],
    "a dict": lambda right: {"a": None},
    "a huge integer": lambda right: 10**400,
    "a truth value": lambda right: True,
    "empty": lambda right: np.zeros((0, 3)),
    "32 axes": lambda right: np.full((1,) * 32, 7.0),
    "large": lambda right: np.arange(50_000.0),
    "NaN": lambda right: np.full(np.shape(right), np.nan),
    "overflowing": lambda right: np.full(np.shape(right), 1e308),
    "integers": lambda right: np.full(np.shape(right), 77, np.uint8),
    "truth values": lambda right: np.ones(np.shape(right), bool),
}


@pytest.mark.parametrize("name", CHECKED)
@pytest.mark.slow
def test_any_reply_at_all_gets_a_failing_report(name):
    exercise = find(name)
    shapes = {
        key: value for trial in trials_of(exercise, 0).marked[::-1] for key, value in trial.expected.items()
    }
    for title, forge in FORGERIES.items():
        outputs = {output: forge(right) for output, right in shapes.items()}
        reply = Observation.from_bytes(
            Observation(outputs, changed=("nothing",), printed="\ud800").to_bytes()
        )
        report = judge(exercise, lambda probe, reply=reply: reply, 0)
        assert not report.passed, title
        assert len(json.dumps(report.as_data(2), ensure_ascii=False).encode()) < 200_000, title


@pytest.mark.parametrize("kind", ["missing", "timeout", "crash"])
def test_an_answer_that_is_gone_is_probed_once(kind):
    probes = []
    report = judge(
        find("batch_norm_forward"), lambda probe: probes.append(probe) or Observation.failed(kind), 0
    )
    assert (report.score, report.failure, len(probes)) == (0, kind, 1)


def test_outputs_beside_a_failure_earn_nothing():
    def run(probe):
        return Observation(observe(passes.forward.right("").defined(), probe).outputs, Failure("raised"))

    assert judge(find("batch_norm_forward"), run, 0).score == 0


def test_each_right_output_earns_its_share():
    assert passes.backward.wrong("", passes.NO_MEAN_PATH).report().score == 0.5
    assert passes.backward.wrong("", ("dy.sum(0)", "dy.sum(0)[None]")).report().score == 0.75
    assert passes.forward.wrong("", passes.ONE_PASS).report().score == 0.75


def test_a_failed_gate_costs_all_the_points():
    assert passes.forward.wrong("", ("xhat = (x - mean)", "x -= mean; xhat = x")).report().score == 0


def test_the_example_can_be_worked_by_hand():
    example = passes.forward.wrong("", passes.UNBIASED).report().example
    assert example.arguments["x"].tolist() == [[1], [3]]
    np.testing.assert_allclose(example.comparisons[0].yours, [[-(0.5**0.5)], [0.5**0.5]])
    assert example.comparisons[0].expected.tolist() == [[-1], [1]]


def test_wrong_axes_are_drawn():
    picture = passes.forward.wrong("", passes.ROWS).report().picture
    assert picture.yours[0].all() and not picture.yours[1:].any()
    assert picture.expected[:, 0].all() and not picture.expected[:, 1:].any()


@pytest.mark.parametrize(
    ("body", "seen"),
    [
        ("3 * (gamma * xhat + beta)", "is 3 times the expected one"),
        ("gamma**3 * xhat + beta", "right on some inputs where gamma is 1 and beta is 0"),
        ("(gamma * xhat + beta)[::-1]", "right values in the wrong places"),
        ("(gamma * xhat + beta)[0]", "has shape (5,); expected (7, 5)"),
        ("0 * x", "all zeros"),
        ("x", "the argument x, unchanged"),
    ],
)
def test_what_cannot_be_named_is_described(body, seen):
    report = passes.forward.wrong("", (passes.AFFINE, body)).report()
    assert report.mistakes == []
    assert any(seen in note for note in report.notes), report


def test_an_error_is_one_sentence_and_the_learners_line():
    def answer(x, gamma, beta, eps):
        return x @ x

    error, line = assess("batch_norm_forward", answer).notes
    assert error.startswith("Your answer raised ValueError")
    assert line.endswith("return x @ x")


def test_what_an_answer_prints_or_raises_stays_text():
    def answer(x, gamma, beta, eps):
        print("<img src=x>\x1b[2J")
        raise ValueError("<script>")

    report = assess("batch_norm_forward", answer)
    assert "&lt;img src=x&gt;" in report.html() and "&lt;script&gt;" in report.html()
    assert "<img" not in report.html() and "<script" not in report.html()
    assert "\x1b" not in report.text()


def test_a_mistake_names_its_section():
    report = passes.forward.wrong("", passes.SHIFT_FIRST).report()
    assert [finding.section for finding in report.findings] == ["bn-scale-shift"]
    assert "chapter 2" in report.text()
    assert "href" not in report.html()


def test_seeds_change_values_but_not_shapes():
    def probes(seed):
        sent = []
        answer = passes.forward.right("").defined()
        judge(find("batch_norm_forward"), lambda probe: sent.append(probe) or observe(answer, probe), seed)
        return [probe.arguments["x"] for probe in sent]

    first, second = probes(1), probes(2**200)
    assert [x.shape for x in first] == [x.shape for x in second]
    assert not np.array_equal(first[0], second[0])


def test_a_raise_that_was_left_under_the_answer_is_pointed_at():
    def answer(x):
        x.mean(0)
        raise NotImplementedError()

    advice, place = assess("feature_statistics", answer).notes
    assert "delete that line" in advice and place.endswith(": raise NotImplementedError()")


def test_numpy_on_a_tensor_is_not_met_with_advice_to_detach_it():
    text = assess("standardize_tensor", lambda x, axes, eps: np.sqrt(x)).text()
    assert "torch.sqrt" in text and "detach" not in text


@pytest.mark.parametrize(("shift", "right"), [("beta", True), ("0", False)])
def test_float64_for_float32_says_whether_the_values_are_right_and_where_it_comes_from(shift, right):
    body = f"np.ones(x.shape) * gamma * xhat + {shift}"
    findings = passes.forward.wrong("", (passes.AFFINE, body)).report().findings
    (said,) = [finding.sentence for finding in findings if finding.key == "dtype-changed"]
    assert ("has the right values" in said) == right and "np.ones" in said
