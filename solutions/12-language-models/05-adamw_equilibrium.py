import numpy as np

from normgrade.checking import Case, Exercise
from normgrade.checking.families import conventions

# %% statement points=3 minutes=20
# Where AdamW's weights settle
#
# A scale-invariant weight vector is trained with AdamW, at the constant learning rate `rate` and with the momentum $\beta_1$, which is <<momentum|`beta1`>>. Each step
# multiplies the weights by `1 - rate * decay`, and then subtracts `rate` times Adam's update. The gradients are independent noise.
#
# Return three numbers, each worth a point:
#
# 1. the root mean square at which the weights settle. Use the chapter's approximation, in which each step adds `rate**2` to
#    their mean square, and the decay takes `2 * rate * decay` times their mean square from it;
# 2. the angle in radians by which one step then turns them, which is the root mean square of a step divided by that of the
#    weights. Adam's update has the mean square $(1 - \beta_1) / (1 + \beta_1)$;
# 3. the half-life: the number of steps after which the decay alone has halved a weight. Give this exactly, and do not round it.

# %% hint
# In each step the decay takes $2 \eta \lambda$ times the mean square away, and the gradients add $\eta^2$ to it.

# %% hint
# Momentum shortens a single step by the factor $\sqrt{(1 - \beta_1) / (1 + \beta_1)}$. For the half-life, solve $(1 - \eta \lambda)^n = 1/2$.


# %% answer
def adamw_equilibrium(rate, decay, beta1):
    """All three arguments are numbers. Return size, angle and half_life."""
    ### BEGIN SOLUTION
    size = np.sqrt(rate / (2 * decay))
    angle = np.sqrt(2 * rate * decay * (1 - beta1) / (1 + beta1))
    half_life = np.log(0.5) / np.log(1 - rate * decay)
    return size, angle, half_life
    ### END SOLUTION


# %% explanation
# The size depends on the *ratio* of `rate` and `decay`, and a norm cancels it. The angle and the half-life depend on their
# *product*, and those are what the network notices.
#
# With `rate = 3e-4` and `decay = 0.1` the half-life is about 23,000 steps. A run of 1,000 steps ends long before the weights
# settle, so its effective learning rate still depends on their initial size.


# %% checks
def expected(rate, decay, beta1):
    size = (2 * decay / rate) ** -0.5
    step = rate * np.sqrt(((1 - beta1) ** 2 * beta1 ** (2 * np.arange(5000))).sum())
    return np.asarray(size), np.asarray(step / size), np.asarray(-1 / np.log2(1 - rate * decay))


EXERCISE = Exercise(
    section="lm-weight-decay",
    inputs=lambda draw, rate, decay, beta1: {"rate": rate * draw.fraction(), "decay": decay, "beta1": beta1},
    expected=expected,
    outputs=("size", "angle", "half_life"),
    cases=(
        Case("ordinary settings", (0.1, 0.3, 0.9)),
        Case("a large rate", (1, 0.7, 0.8)),
        Case("a small rate", (0.002, 0.1, 0.95)),
        Case("no momentum", (0.04, 0.6, 0.0)),
    ),
    small=[(2, 0.25, 0.6)],
    mistakes={
        "np.sqrt(rate / (2 * decay))": {
            "rate / (2 * decay)": "Your size is the mean square. Take its root.",
            "np.sqrt(rate / decay)": "Your size lacks the 2. A step takes 2 * rate * decay of the mean square away.",
            "np.sqrt(rate / 2 * decay)": "Your size multiplies by decay, as rate / 2 * decay does. It should divide by it.",
            "np.sqrt(rate / (2 * decay) * (1 - beta1) / (1 + beta1))": "Your size shrinks with the momentum. Momentum only spreads a gradient over several steps, so leave it out.",
        },
        "angle = np.sqrt": {
            "angle = ": "You return the square of the angle. Take the root.",
            "angle = 180 / np.pi * np.sqrt": "Your angle is in degrees. Give it in radians.",
        },
        "2 * rate * decay *": {
            "rate * decay *": "Your angle lacks the factor 2 under the root.",
            "2 * decay / rate *": "Your angle uses Adam's update for the step. The step is rate times that update.",
        },
        "* (1 - beta1) / (1 + beta1)": {
            "": "Your angle does not depend on beta1. Momentum should shorten each step.",
            "* (1 + beta1) / (1 - beta1)": "Your angle has the momentum's fraction upside down. Momentum should shorten each step.",
            "* (1 - beta1)": "Your angle lacks the division by 1 + beta1.",
            "* ((1 - beta1) / (1 + beta1)) ** 2": "Your angle uses the mean square of Adam's update. Take its root.",
        },
        "np.log(0.5) / np.log(1 - rate * decay)": {
            "np.log(2) / (rate * decay)": "Your half-life approximates log(1 - rate * decay) by -rate * decay. Use the exact logarithm.",
            "np.log(0.5) / np.log(1 - decay)": "Your half-life does not depend on the rate. A step multiplies by 1 - rate * decay.",
            "np.log(0.5) / np.log(1 - 2 * rate * decay)": "Your half-life uses 2 * rate * decay, which the mean square loses. A weight loses rate * decay.",
            "np.log(2) / np.log(1 - rate * decay)": "Your half-life has the wrong sign.",
            "np.log(0.5) / np.log(1 - rate * decay) / 2": "Your half-life is that of the squared weight. Give that of the weight.",
            "np.ceil(np.log(0.5) / np.log(1 - rate * decay))": "You round the half-life up. Leave it as it is.",
        },
    },
    conventions=conventions.either(
        "momentum",
        "take beta1 for the weight of the old average",
        "take 1 - beta1 for the weight of the old average",
        given={"beta1": "1 - beta1"},
        clause="`1 - beta1`",
    ),
)
