# ruff: noqa: F821  (the sweep uses a layer from another exercise)
import numpy as np
from torch import nn

from normgrade import assess
from normgrade.checking import Exercise
from normgrade.checking.families import conventions, wiring

# %% statement points=7 minutes=40
# Investigate: does the initial scale of the weights still matter?
#
# You will put your `BatchNorm` of exercise <<#BatchNorm>> into a network, predict how it trains from small and from large
# initial weights, and find out.
#
# First build the network. `widths` lists the number of inputs and then the width of each hidden block. A block is a
# linear layer without a bias, a normalization layer and <<activation|a ReLU>>, in that order. After the last block, a linear layer
# with a bias gives the `classes` scores. Use torch's own linear layers and activation.
#
# `norm(width)` makes one normalization layer. The check passes a stand-in for `norm`, so these points do not depend on
# your `BatchNorm`. It also sets the weights itself.

# %% hint
# Collect the layers in a list, and return `nn.Sequential(*layers)`. `zip(widths, widths[1:])` gives each block's two sizes.


# %% answer
def batch_norm_mlp(norm, widths, classes):
    """Return a module that maps (N, widths[0]) to scores of shape (N, classes)."""
    ### BEGIN SOLUTION
    layers = []
    for i, width in enumerate(widths[1:]):
        linear = nn.Linear(widths[i], width, bias=False)
        layers += [linear, norm(width), nn.ReLU()]
    head = nn.Linear(widths[-1], classes)
    return nn.Sequential(*layers, head)
    ### END SOLUTION


# %% explanation
# BatchNorm subtracts each feature's mean, and with it any bias of the layer before. Its own shift takes that bias's place.
# Each block needs a layer of its own, since each has its own running statistics.

# %% text
# ### Predict
#
# The sweep trains six hidden blocks on Fashion-MNIST, with your layer and with no normalization. The hidden weights start at
# $a$ times the scale of He initialization, for $a$ from 0.01 to 100. Every run takes 200 steps of plain SGD at the learning rate 0.1.
#
# Before you run it, say for each network how you expect the accuracy to depend on $a$, and why. The point is for the
# reasons. A wrong prediction costs nothing, so leave it as you wrote it.

# %% written name=prediction points=1
# Without normalization the scores are multiplied by $a^6$, so I expect training to work only near $a = 1$. BatchNorm
# cancels $a$ in the forward pass, so I expect about the same accuracy at every scale.

# %% rubric
# - 1 point: a definite prediction for both networks, each with a reason, whether or not it came true. Half without reasons.

# %% text
# ### Run
#
# Set `SEED` to a whole number of your own, and run the cell. It takes under a minute. A line is the mean of three runs, and its band is
# their range. Save the notebook with the plot in it, because the grader does not run this cell. You may add cells
# below it for runs of your own.

# %% sweep
from normlab.data import fashion_mnist
from normlab.investigations import nearest_mean_accuracy, over_seeds, show
from normlab.training import train

SEED = None
SCALES = [0.01, 0.1, 0.3, 1, 3, 10, 100]


def accuracy_at(scale, norm, data):
    network = nn.Sequential(nn.Flatten(), batch_norm_mlp(norm, [196] + 6 * [48], 10))
    for layer in network.modules():
        if isinstance(layer, nn.Linear) and layer.bias is None:  # the hidden layers
            nn.init.normal_(layer.weight, std=scale * (2 / layer.in_features) ** 0.5)
    return 100 * train(network, data, learning_rate=0.1, steps=200, measure_every=200).accuracy[-1]


if SEED is None:
    print("Set SEED first.")
elif assess("batch_norm_mlp", batch_norm_mlp).passed:
    passed = "BatchNorm" in globals() and assess("BatchNorm", BatchNorm).passed
    print("Using your BatchNorm." if passed else "Using torch's layer until your BatchNorm passes.")
    layer = BatchNorm if passed else nn.BatchNorm1d
    data, norms = fashion_mnist(), {"BatchNorm": layer, "No normalization": nn.Identity}
    results = over_seeds(lambda label: [accuracy_at(a, norms[label], data) for a in SCALES], norms, SEED)
    baseline = {"Nearest class mean": 100 * nearest_mean_accuracy(data)}
    show(SCALES, results, "Initial scale a", "Validation accuracy (%)", baseline, SEED)
else:
    print("This cell runs once check(batch_norm_mlp) passes.")

# %% text
# ### Explain
#
# In six to ten sentences, with numbers from your run:
#
# 1. say at which scales each network beats the baseline, and where your prediction was wrong;
# 2. explain why the network without normalization fails at small $a$, and why at large $a$;
# 3. explain why the one with BatchNorm gets worse at large $a$, although it starts as the same function;
# 4. give the learning rate for the hidden weights at which it would train at $a = 100$ as it now does at $a = 1$.

# %% written name=explanation points=4
# With the seed 7, the network without normalization beats the baseline's 66% only at $a = 1$, with 78%, and guesses at every other scale.
# BatchNorm beats it from 0.01 to 3, with 80% at best. I had not expected it to fall to 60% at $a = 100$.
#
# Without normalization, six layers multiply the scores by $a^6$, and each hidden layer's gradient by $a^5$. At small $a$ the
# gradients vanish and the weights hardly move. At large $a$ the first steps are far too long, and training diverges.
#
# With BatchNorm the loss does not depend on the scale of the weights, so weights that are $a$ times as large get a gradient
# that is $a$ times smaller. A step then turns them through an angle that is $a^2$ times smaller. At $a = 100$ the hidden weights stay
# almost as they were drawn, and only the gains, the shifts and the last layer learn. At small $a$ the first steps are large, but
# they increase the norm of the weights, which lowers the effective learning rate by itself.
#
# To undo the factor $a^2$, the hidden weights need the rate $0.1 \cdot 100^2 = 1000$.

# %% rubric
# Expect the network without normalization to beat the baseline only at $a = 1$, and BatchNorm to be near 80% up to $a = 1$ and
# clearly lower from $a = 10$. Mark against the student's own plot.
#
# - 1 point: the plot is there, is read correctly with its numbers, and is compared with the prediction.
# - 1 point: the scale compounds over the layers, so gradients vanish at small $a$ and training diverges at large $a$. Half for one side.
# - 1 point: with BatchNorm the effective learning rate falls as $1/a^2$, so the hidden weights hardly turn. Half for smaller
#   gradients alone. Exploding activations earn nothing.
# - 1 point: 1000, or $a^2$ times the rate. Half for 10, which is $a$ times the rate.


# %% checks
def forward(x, weights, widths, classes):
    for width in widths[1:]:
        x = np.maximum(wiring.stand_in(wiring.linear(x, weights, width, bias=False), width), 0)
    return wiring.linear(x, weights, classes)


ORDER = "A block should be a linear layer, the normalization and then the ReLU."
EXERCISE = Exercise(
    section="bn-placement",
    inputs=lambda draw, n, *widths: wiring.arrays(draw, n, widths[0]) | {"widths": [*widths], "classes": 3},
    **wiring.checks(forward, (4, 5, 7, 6), (5, 4, 6, 6, 6), (6, 4, 7)),
    mistakes={
        ", bias=False": {
            "": "Your hidden linear layers have a bias. Leave it out, since BatchNorm would subtract it again."
        },
        "[linear, norm(width), nn.ReLU()]": {
            "[linear, nn.ReLU(), norm(width)]": f"You normalize after the ReLU. {ORDER}",
            "[norm(widths[i]), linear, nn.ReLU()]": f"You normalize before the linear layer. {ORDER}",
            "[linear, norm(width)]": f"Your blocks have no ReLU. {ORDER}",
            "[linear, norm(width), nn.ReLU()][: 2 if i == len(widths) - 2 else 3]": "Your last hidden block has no ReLU. Every block should have one.",
        },
        "head)": {
            "head, nn.ReLU())": "You apply a ReLU to the scores. Return them as the last linear layer gives them.",
            "head, norm(classes))": "You normalize the scores. Return them as the last linear layer gives them.",
            "head, norm(classes), nn.ReLU())": "You treat the last linear layer as a hidden block. Nothing should follow it.",
            "head, nn.Softmax(1))": "You apply a softmax. Return the scores, since the loss applies its own.",
        },
        "widths[-1], classes": {
            "widths[-1], classes, bias=False": "Your last linear layer has no bias. It should have one."
        },
    },
    wrong={"norm(width),": {"": "norm-unused"}},
    conventions=conventions.either(
        "activation",
        "use a ReLU",
        "use a leaky ReLU with the slope 0.1 for each ReLU",
        {"nn.ReLU()": "nn.LeakyReLU(0.1)"},
        alike={"0.1": ["0.2", "0.3"]},
        clause="a leaky ReLU of slope 0.1",
    ),
)
