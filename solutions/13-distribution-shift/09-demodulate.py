import numpy as np

from normgrade.checking import Exercise, usual_cases
from normgrade.checking.families import conventions

# %% statement points=2 minutes=15
# Weight demodulation
#
# StyleGAN2 gives each example of a batch its own copy of a convolution's weight. For example `n`:
#
# 1. Multiply `weight[:, d]`, the weights that read input channel `d`, by `styles[n, d]`.
# 2. Divide `weight[c]`, the filter of output channel `c`, by $\sqrt{q + \epsilon}$, where $q$ is the **sum** of that filter's squared
#    entries after step 1.
#
# Return all the copies.

# %% hint
# Give `styles` the shape `(N, 1, C_in, 1, 1)`.

# %% hint
# Test yourself: with a tiny `eps`, every `result[n, c]` has length 1, and doubling `styles` changes nothing.


# %% answer
def demodulate(weight, styles, eps):
    """weight is (C_out, C_in, height, width); styles is (N, C_in). Return (N, C_out, C_in, height, width)."""
    ### BEGIN SOLUTION
    modulated = weight * styles[:, None, :, None, None]
    squares = (modulated**2).sum(axis=(2, 3, 4), keepdims=True)
    return modulated / np.sqrt(squares + eps)
    ### END SOLUTION


# %% explanation
# If the inputs are uncorrelated and have variance 1, an output's variance is the sum of its filter's squares. That is why
# $q$ is a sum and not a mean. Only the ratios between an example's styles survive the division: the style says which
# input channels matter, and cannot change the size of the output.

# %% checks
FILTER = "Each example's filter for one output channel should have its own sum."
EXERCISE = Exercise(
    section="shift-demodulation",
    inputs=lambda draw, n, *shape: {
        "weight": draw.weights(*shape),
        "styles": draw.gains(n, shape[1]),
        "eps": draw.eps,
    },
    expected=lambda weight, styles, eps: np.einsum(
        "oihw,ni,no->noihw", weight, styles, (np.einsum("oihw,ni->no", weight**2, styles**2) + eps) ** -0.5
    ),
    outputs=("weight",),
    cases=usual_cases((2, 4, 3, 1, 5), (3, 2, 4, 2, 3)),
    small=[(1, 1, 2, 1, 1), (2, 2, 2, 1, 2)],
    square=(3, 3, 3, 3, 3),
    mistakes={
        "styles[:, None, :, None, None]": {
            "styles[:, :, None, None, None]": "You line the styles up with the output channels. They should scale the input channels.",
            "(1 + styles[:, None, :, None, None])": "You scale by 1 + styles. Use the styles as they are.",
        },
        "(modulated**2)": {
            "(weight[None] ** 2)": "You sum the squares of the weight before the styles scale it. Sum them afterwards.",
            "abs(modulated)": "You sum absolute values. Sum the squares.",
            "(modulated.sum(axis=(2, 3, 4), keepdims=True) ** 2)": "You square the sum. Square each entry, and then sum.",
        },
        ".sum": {".mean": "You average the squares. They should be summed."},
        "(2, 3, 4)": {
            "(3, 4)": f"You sum over each kernel by itself. {FILTER}",
            "2": f"You sum over the input channels only. {FILTER}",
            "(1, 3, 4)": f"You sum over the output channels instead of the input channels. {FILTER}",
            "(1, 2, 3)": f"You sum over axes 1 to 3, as for a weight without the axis of examples. {FILTER}",
            "(1, 2, 3, 4)": f"You sum over the output channels too. {FILTER}",
            "(0, 2, 3, 4)": f"You sum over the examples too. {FILTER}",
        },
        "np.sqrt(squares + eps)": {
            "np.sqrt(squares)": "You leave out eps.",
            "(np.sqrt(squares) + eps)": "You add eps after the root. It belongs under it.",
            "(squares + eps)": "You divide by the sum of squares. Divide by its root.",
        },
    },
    conventions=conventions.eps(fork=None),
)
