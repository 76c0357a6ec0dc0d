import numpy as np

from normgrade.checking import Case, Exercise, Mistake, Part
from normgrade.checking.families import conventions

# %% statement points=2 minutes=10
# The entropy of a prediction
#
# Each row of `scores` holds one example's class scores, and $p$ is their softmax. Return each example's entropy
# $-\sum_k p_k \log p_k$, <<unit|in nats, with the natural logarithm>>.
#
# One point is for ordinary scores. Tent makes a network ever more confident, so the other point is for scores in the
# thousands, where some $p_k$ round to 0.

# %% hint
# Adding a constant to a row does not change its softmax. Which constant keeps `np.exp` from overflowing?

# %% hint
# `0 * np.log(0)` is NaN. Compute $\log p$ from the scores, and $p$ from that.


# %% answer
def prediction_entropy(scores):
    """scores is (N, K). Return the entropies, (N,)."""
    ### BEGIN SOLUTION
    shifted = scores - scores.max(axis=1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return -(np.exp(log_p) * log_p).sum(axis=1)
    ### END SOLUTION


# %% explanation
# After the shift, each row's largest score is 0, so the sum of exponentials lies between 1 and $K$ and its logarithm is
# safe. A probability may still round to 0, but its logarithm stays finite, and their product is 0, as it should be.

# %% checks
NOT_FINITE = Mistake(
    "large-scores",
    "Your result goes wrong on large scores. Subtract each row's own maximum before exp, and do not take the logarithm of a probability that may be 0.",
)
LARGE = Case("scores in the thousands", (4, 5), scale=1000, part="large scores", mistake=NOT_FINITE)
TERMS = "(np.exp(log_p) * log_p)"


def inputs(draw, n, k):
    scores = draw.activations(n, k)
    if draw.case == LARGE:  # a close second class keeps the entropy away from 0
        scores[:, 0] = scores.max(axis=1) + draw.shifts(n)
        scores[0] -= 9000  # so that one maximum for the whole batch fails on every seed
    return {"scores": scores}


def expected(scores):
    log_total = np.logaddexp.reduce(scores, axis=1)
    return log_total - (np.exp(scores - log_total[:, None]) * scores).sum(axis=1)


EXERCISE = Exercise(
    section="shift-tent",
    inputs=inputs,
    expected=expected,
    outputs=("entropy",),
    parts=(Part("entropy"), Part("large scores", needs=("entropy",))),
    cases=(Case("ordinary input", (6, 4)), Case("float32 input", (3, 5), dtype="float32"), LARGE),
    small=[(1, 2), (2, 3)],
    square=(4, 4),
    mistakes={
        "return -": {"return +": "Your entropy lacks its minus sign."},
        "shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))": {
            "scores - np.logaddexp.reduce(scores, axis=0)": "Your softmax runs over the examples. It should run over the classes.",
            "scores - np.logaddexp.reduce(scores, axis=None)": "You take one softmax over the whole batch. Each example should have its own.",
            "shifted": "Your probabilities are not divided by their sum.",
        },
        TERMS: {
            "log_p": "You add up the logarithms unweighted. Each should be weighted by its probability.",
            "(np.exp(log_p) * scores)": "You weight the scores themselves. Weight the logarithms of the probabilities.",
            "(np.exp(log_p) * shifted)": "You weight the scores less their maximum. Weight the logarithms of the probabilities.",
        },
        ".sum(axis=1)\n": {".mean(axis=1)\n": "You average over the classes. Their terms should be summed."},
    },
    conventions=conventions.either(
        "unit",
        "give the entropy in nats, with the natural logarithm",
        "give the entropy in bits, with the logarithm to base 2",
        {"* log_p)": "* log_p * float(np.log2(np.e)))"},
        clause="in **bits**, with the logarithm to base 2",
        alike={"bits": ["decimal digits"], "base 2": ["base 10"], "log2": ["log10"]},
    ),
    wrong={
        " - scores.max(axis=1, keepdims=True)": {"": "large-scores", " - scores.max()": "large-scores"},
        "* log_p)": {"* np.log(np.exp(log_p)))": "large-scores"},
    },
)
