# ruff: noqa: F821  (the sweep uses a layer from another exercise)
from torch import nn

from normgrade import assess
from normgrade.checking import Exercise
from normgrade.checking.families import conventions, wiring

# %% statement points=7 minutes=40
# Investigate: how deep can a post-norm transformer be?
#
# You will put your `LayerNorm` of exercise <<#LayerNorm>> into a transformer, in both placements, and see what depth does to each.
#
# First write the stack of residual steps. The branches are made for you. Step $i$ has the branch $f_i$ and a normalization
# layer $\operatorname{LN}_i$ of its own:
#
# - with `pre_norm`, it computes $x + f_i(\operatorname{LN}_i(x))$, and one more normalization layer follows the last step;
# - otherwise it computes $\operatorname{LN}_i(x + f_i(x))$, and <<final norm|nothing>> follows the last step.
#
# `norm(width)` makes one normalization layer. The check passes a stand-in for `norm`, so these points do not depend on
# your `LayerNorm`. It also sets the weights itself.

# %% hint
# Keep the normalization layers in an `nn.ModuleList`, as the branches are. In a plain list the optimizer would not find them.


# %% answer
class ResidualStack(nn.Module):
    def __init__(self, norm, width, steps, pre_norm, make_branch=lambda i, width: nn.Linear(width, width)):
        super().__init__()
        self.branches = nn.ModuleList(make_branch(i, width) for i in range(steps))
        ### BEGIN SOLUTION
        self.pre_norm = pre_norm
        self.norms = nn.ModuleList(norm(width) for _ in range(steps))
        self.final = norm(width) if pre_norm else nn.Identity()
        ### END SOLUTION

    def forward(self, x):
        """x is a tensor of shape (N, T, width). Return y, of the same shape."""
        ### BEGIN SOLUTION
        for f, ln in zip(self.branches, self.norms, strict=True):
            x = x + f(ln(x)) if self.pre_norm else ln(x + f(x))
        return self.final(x)
        ### END SOLUTION


# %% explanation
# A pre-norm stream is a sum of all the branches' outputs and grows with depth, so it is normalized once before the output layer
# reads it. A post-norm stream has just left a norm, and does not need another.

# %% text
# ### Predict
#
# The sweep trains transformers of 1 to 8 blocks to predict the next character of *Moby-Dick*. A block is two residual steps. Every
# run takes 300 steps of Adam at the learning rate 0.015. There are three settings: pre-norm, post-norm, and post-norm with a warm-up
# over the first 150 steps.
#
# Before you run it, say for each setting how you expect the validation loss to depend on depth, and why. The point is for
# the reasons. A wrong prediction costs nothing, so leave it as you wrote it.

# %% written name=prediction points=1
# I expect pre-norm to improve with depth, since its skip path carries the gradient to every block. Post-norm should get steadily
# worse, since the gradient passes through two more norms with each block. Warm-up should help it, by keeping the first steps small.

# %% rubric
# - 1 point: a definite prediction for the three settings, with reasons, whether or not it came true. Half without reasons.

# %% text
# ### Run
#
# Set `SEED` to a whole number of your own, and run the cell. It takes about a minute. A line is the mean of two runs, and its band is
# their range. Save the notebook with the plot in it, because the grader does not run this cell. You may add cells
# below it for runs of your own.

# %% sweep
from functools import partial

from normlab.data.moby import moby_dick
from normlab.investigations import ngram_bits, over_seeds, show
from normlab.models.transformer import CONTEXT, Attention, adam, feed_forward, transformer
from normlab.training import evaluate, train

SEED = None
DEPTHS = [1, 2, 4, 8]
SETTINGS = {"Pre-norm": (True, 0), "Post-norm": (False, 0), "Post-norm, warm-up": (False, 150)}


def loss_at(depth, pre_norm, warm_up, layer, data):
    def make_branch(i, width):
        return feed_forward(width) if i % 2 else Attention(width, heads=2)

    model = transformer(nn.Identity, depth=0)  # the embeddings and the output layer
    model.body.stream = ResidualStack(lambda width: layer((width,)), 32, 2 * depth, pre_norm, make_branch)
    optimizer = partial(adam, warm_up=warm_up)
    train(model, data, 0.015, steps=300, batch_size=16, measure_every=300, make_optimizer=optimizer)
    return evaluate(model, data.validation).bits


if SEED is None:
    print("Set SEED first.")
elif assess("ResidualStack", ResidualStack).passed:
    passed = "LayerNorm" in globals() and assess("LayerNorm", LayerNorm).passed
    print("Using your LayerNorm." if passed else "Using torch's layer until your LayerNorm passes.")
    layer = LayerNorm if passed else nn.LayerNorm
    data = moby_dick(CONTEXT)
    results = over_seeds(
        lambda s: [loss_at(d, *SETTINGS[s], layer, data) for d in DEPTHS], SETTINGS, SEED, repeats=2
    )
    baselines = {"Character frequencies": ngram_bits(1), "Bigram table": ngram_bits(2)}
    show(DEPTHS, results, "Blocks", "Validation loss (bits)", baselines, SEED)
else:
    print("This cell runs once check(ResidualStack) passes.")

# %% text
# ### Explain
#
# In six to ten sentences, with numbers from your run:
#
# 1. say at which depths each setting beats the bigram table, and where your prediction was wrong;
# 2. say what the worst model has learned, and use the plot to decide whether it lacks capacity, overfits or failed to train;
# 3. explain why depth harms one placement more than the other;
# 4. say whether the plot shows that pre-norm gives better models, and which further runs would decide that.

# %% written name=explanation points=4
# With the seed 7, all three settings beat the bigram table's 3.42 bits up to four blocks, and only pre-norm does with eight. There post-norm
# jumps to 4.25 bits, or to 3.55 with warm-up. I had expected a steady decline, and that depth would help pre-norm, which stays near 3.3.
#
# The worst model scores what the character frequencies score, so it ignores its input. It does not lack capacity, since the same
# network learns with warm-up. Nor does it overfit: it has seen 77,000 of about 245,000 characters, and the pre-norm model of the
# same size does well. It failed to train.
#
# The first large steps make every branch add nearly the same vector to all tokens. Each post-norm step divides the sum by its standard
# deviation, which shrinks the input's share of the stream and the gradient that flows back to it. These factors multiply, and
# eight blocks have 16 of them. A pre-norm stream is a plain sum that is divided only once, at the end.
#
# The plot shows that pre-norm tolerates this learning rate better, and no more. To compare the models, I would give each setting its own best
# rate and warm-up, train for longer, and use more seeds.

# %% rubric
# Expect little difference up to four blocks. With eight, post-norm should be at the character frequencies, pre-norm below the bigram table, and
# post-norm with warm-up in between. Mark against the student's own plot.
#
# - 1 point: the plot is there, is read correctly with its numbers, and is compared with the prediction.
# - 1 point: it has learned only how common each character is (half), and the run with warm-up or with pre-norm shows that this is a
#   failure to train (half).
# - 1 point: post-norm rescales the skip path at every step, and the effect compounds; pre-norm leaves that path alone.
# - 1 point: no, because all settings share one learning rate and a short run (half); tune the rate for each, or train longer (half).


# %% checks
def forward(x, weights, width, steps, pre_norm):
    for _ in range(steps):
        x = x + wiring.linear(wiring.stand_in(x, width) if pre_norm else x, weights, width)
        x = x if pre_norm else wiring.stand_in(x, width)
    return wiring.stand_in(x, width) if pre_norm else x


def inputs(draw, width, steps, pre_norm):
    return wiring.arrays(draw, 2, 3, width) | {"width": width, "steps": steps, "pre_norm": pre_norm}


PRE, POST = "It should compute x + f(LN(x)).", "It should compute LN(x + f(x))."
EXERCISE = Exercise(
    section="ln-placement",
    inputs=inputs,
    **wiring.checks(forward, (4, 2, True), (5, 3, True), (4, 2, False), (5, 3, False)),
    mistakes={
        "x + f(ln(x))": {
            "(h := ln(x)) + f(h)": f"Your pre-norm step's skip connection carries the norm's output. {PRE}",
            "x + ln(f(x))": f"Your pre-norm step normalizes the branch's output. {PRE}",
            "f(ln(x))": f"Your pre-norm step has no skip connection. {PRE}",
            "ln(x + f(x))": f"With pre_norm, your step normalizes the sum. {PRE}",
        },
        "else ln(x + f(x))": {
            "else x + ln(f(x))": f"Your post-norm step normalizes the branch's output alone. {POST}",
            "else ln(f(x))": f"Your post-norm step has no skip connection. {POST}",
            "else x + f(ln(x))": f"Without pre_norm, your step normalizes the branch's input. {POST}",
        },
        "self.final(x)": {
            "x if self.pre_norm else self.final(x)": "Your pre-norm stack does not end in a norm. One should follow the last step."
        },
    },
    wrong={
        "nn.ModuleList(norm(width) for _ in range(steps))": {
            "[norm(width) for _ in range(steps)]": "norm-unregistered",
            "nn.ModuleList([norm(width)] * steps)": "layer-shared",
        }
    },
    conventions=conventions.either(
        "final norm",
        "end a post-norm stack with its last step",
        "end a post-norm stack with one more norm",
        {" if pre_norm else nn.Identity()": ""},
        clause="here too one more normalization layer",
    ),
)
