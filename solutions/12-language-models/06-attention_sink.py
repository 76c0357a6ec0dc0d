import numpy as np

from normgrade.checking import Case, Exercise
from normgrade.checking.families import conventions

# %% statement points=2 minutes=15
# Is it a sink?
#
# `weights[n, h, t, j]` is the weight that query `t` gives key `j`, in head `h` and sequence `n`. Attention is causal: query `t` sees
# the keys 0 to `t`. Return two results<<unit|>>, each worth a point:
#
# 1. `share`: for each head, the mean weight on key 0, over all sequences and all queries but query 0;
# 2. `uniform`: the value that `share` would have if every query gave equal weights to all the keys that it sees.

# %% hint
# Query 0 is left out because it has no choice. How many keys does query `t` see?

# %% hint
# With `T = 3`, `uniform` is the mean of a half and a third.


# %% answer
def attention_sink(weights):
    """weights is (N, heads, T, T). Return share, (heads,), and uniform, a number."""
    ### BEGIN SOLUTION
    share = weights[:, :, 1:, 0].mean(axis=(0, 2))
    seen = np.arange(2, weights.shape[2] + 1)
    return share, (1 / seen).mean()
    ### END SOLUTION


# %% explanation
# Early queries have few keys to choose from, so the first key gets more than $1 / T$ even from a head that has no preference. At
# $T = 128$ it gets 3.5%, where $1 / T$ is 0.8%. A head is a sink for the first token only if its share is well above that.


# %% checks
def inputs(draw, n, heads, t):
    weights = np.tril(np.abs(draw.activations(n, heads, t, t)) + 0.1)
    return {"weights": weights / weights.sum(axis=-1, keepdims=True)}


def expected(weights):
    n, _, t, _ = weights.shape
    even = np.tri(t) / np.tri(t).sum(axis=1, keepdims=True)
    return (weights[..., 0].sum(axis=(0, 2)) - n) / (n * (t - 1)), np.asarray(even[1:, 0].mean())


EXERCISE = Exercise(
    section="lm-sink",
    inputs=inputs,
    expected=expected,
    outputs=("share", "uniform"),
    cases=(Case("ordinary input", (2, 3, 5)), Case("other sizes", (3, 2, 4))),
    small=[(1, 1, 2), (1, 2, 3), (2, 2, 3)],
    square=(3, 3, 3),
    mistakes={
        "[:, :, 1:, 0]": {
            "[:, :, :, 0]": "Your share counts query 0, which can see only key 0. Leave it out.",
            "[:, :, 0, :]": "Your share averages the row of query 0. It should average the column of key 0.",
            "[:, :, 0, 1:]": "Your share reads query 0's weights on the later keys. It should read the later queries' weights on key 0.",
            "[:1, :, 1:, 0]": "Your share uses only the first sequence. Average over all of them.",
        },
        ".mean(axis=(0, 2))": {
            ".sum(axis=(0, 2))": "Your share is a sum. It should be a mean.",
            ".sum(axis=2).mean(axis=0) / weights.shape[2]": "Your share divides by T queries. Divide by the T - 1 that count.",
        },
        ("np.arange(2, weights.shape[2] + 1)", "(1 / seen).mean()"): {
            (
                "np.arange(1, weights.shape[2] + 1)",
                "(1 / seen).mean()",
            ): "Your uniform share counts query 0. Leave it out.",
            (
                "np.arange(1, weights.shape[2])",
                "(1 / seen).mean()",
            ): "In your uniform share, query t sees t keys. It should see t + 1, its own included.",
            (
                "weights.shape[2]",
                "1 / seen",
            ): "Your uniform share is 1 / T, as if every query saw every key. Query t should see only t + 1.",
            (
                "np.arange(2, weights.shape[2] + 1)",
                "1 / seen.mean()",
            ): "Your uniform share is 1 over the mean number of keys. Take the reciprocals first, then their mean.",
        },
    },
    conventions=conventions.either(
        "unit",
        "give both shares as fractions of 1",
        "give both shares in per cent",
        {"share = weights": "share = 100 * weights", "return share, ": "return share, 100 * "},
        alike={"per cent": ["parts per thousand"], "100": ["1000"]},
        clause=" in per cent",
    ),
)
