# ruff: noqa: F821  (the sweep uses a layer from another exercise)
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from torch import nn

from normgrade import assess
from normgrade.checking import Exercise
from normgrade.checking.families import conventions, wiring

# %% statement points=7 minutes=40
# Investigate: which layer survives a change of lighting?
#
# You will put your `GroupNorm` of exercise <<#GroupNorm>> into a CNN, train it, and test it on images with another contrast and brightness.
#
# First build the convolutional part. `channels` lists the input's channels and then those of each block. A block is a
# $3 \times 3$ convolution with stride 1, no padding and no bias, then a normalization layer, then <<activation|a ReLU>>. In every block, each
# group has `group_size` channels. Use torch's own convolution and activation.
#
# `norm(num_groups, num_channels)` makes one normalization layer. The check passes a stand-in for `norm`, so these points do not
# depend on your `GroupNorm`. It also sets the weights itself.

# %% hint
# Collect the layers in a list, and return `nn.Sequential(*layers)`. A block with more channels has more groups.


# %% answer
def group_norm_cnn(norm, channels, group_size):
    """Return a module for input of shape (N, channels[0], H, W). Each block takes 2 off H and W."""
    ### BEGIN SOLUTION
    layers = []
    for i, width in enumerate(channels[1:]):
        conv = nn.Conv2d(channels[i], width, 3, bias=False)
        layers += [conv, norm(width // group_size, width), nn.ReLU()]
    return nn.Sequential(*layers)
    ### END SOLUTION


# %% explanation
# GroupNorm takes the number of groups, so a fixed group size must be converted in each block. With a group size of 1 the layer is InstanceNorm.

# %% text
# ### Predict
#
# The sweep trains three networks on Fashion-MNIST, whose pixels $x$ are standardized. One has BatchNorm, one has your layer with four
# channels in a group, and one has your layer with one channel in a group, which is InstanceNorm. Each is then tested, in evaluation mode
# and without further training, on $a x$ for contrasts $a$ from 0.0001 to 10, and on $x + b$ for brightness shifts $b$ from 0 to 4.
#
# Before you run it, say for each network and each of the two changes whether you expect its accuracy to fall, and why. The point is for the
# reasons. A wrong prediction costs nothing, so leave it as you wrote it.

# %% written name=prediction points=1
# BatchNorm uses stored statistics in evaluation, so both changes should harm it. GroupNorm and InstanceNorm standardize each image
# by itself, so I expect neither change to affect them.

# %% rubric
# - 1 point: a definite prediction for all six cases, with reasons, whether or not it came true. Half without reasons.

# %% text
# ### Run
#
# Set `SEED` to a whole number of your own, and run the cell. It takes under a minute. A line is the mean of three runs, and its band is
# their range. Save the notebook with both plots in it, because the grader does not run this cell. You may add cells
# below it for runs of your own.

# %% sweep
from normlab.data import Split, fashion_mnist
from normlab.investigations import nearest_mean_accuracy, over_seeds, show
from normlab.training import accuracy, falling_rate, train

SEED = None
CONTRASTS, SHIFTS = [0.0001, 0.001, 0.01, 0.1, 1, 10], [0, 0.5, 1, 2, 3, 4]


def accuracies(norm, group_size, data):
    blocks = group_norm_cnn(norm, [1, 8, 16, 16], group_size)
    network = nn.Sequential(blocks, nn.AvgPool2d(2), nn.Flatten(), nn.Linear(16 * 4 * 4, 10))
    train(network, data, 0.005, **falling_rate(steps=200, batch_size=32))
    x, y = data.validation
    tests = [[a * x for a in CONTRASTS], [x + b for b in SHIFTS]]
    return [[100 * accuracy(network, Split(changed, y)) for changed in row] for row in tests]


if SEED is None:
    print("Set SEED first.")
elif assess("group_norm_cnn", group_norm_cnn).passed:
    passed = "GroupNorm" in globals() and assess("GroupNorm", GroupNorm).passed
    print("Using your GroupNorm." if passed else "Using torch's layer until your GroupNorm passes.")
    layer = GroupNorm if passed else nn.GroupNorm
    layers = {
        "BatchNorm": (lambda num_groups, num_channels: nn.BatchNorm2d(num_channels), 1),
        "GroupNorm": (layer, 4),
        "InstanceNorm": (layer, 1),
    }
    data = fashion_mnist()
    results = over_seeds(lambda label: accuracies(*layers[label], data), layers, SEED)
    baseline = {"Nearest class mean,\nunchanged images": 100 * nearest_mean_accuracy(data)}
    for row, (values, xlabel) in enumerate([(CONTRASTS, "Contrast a"), (SHIFTS, "Brightness shift b")]):
        curves = {label: runs[:, row] for label, runs in results.items()}
        show(values, curves, xlabel, "Validation accuracy (%)", baseline, SEED)
else:
    print("This cell runs once check(group_norm_cnn) passes.")

# %% text
# ### Explain
#
# In six to ten sentences, with numbers from your run:
#
# 1. say which network survives which change, and where your prediction was wrong;
# 2. explain why BatchNorm does not undo a change that all the test images share;
# 3. explain why the other two curves are flat over a wide range of contrasts, and what ends that range;
# 4. explain why GroupNorm and InstanceNorm differ under a shift of brightness.

# %% written name=explanation points=4
# With the seed 7, BatchNorm falls from 80% to 15% at $a = 0.1$ and to 27% at $b = 4$. InstanceNorm keeps its 82% under every shift. I had not expected
# GroupNorm to fall from 78% to 41% under the shift, or both to fall at $a = 0.0001$.
#
# In evaluation, BatchNorm subtracts and divides by the running statistics of the training images. It is then a fixed affine map,
# and passes any change on to the next layer.
#
# The first convolution has no bias, so it turns $a x$ into $a$ times its usual output. A image's own mean and standard deviation are multiplied
# by $a$ too, and $a$ cancels. That holds while the variance is well above $\epsilon = 10^{-5}$. The variance falls as $a^2$, so
# below about $a = 0.01$ the layer divides mostly by $\sqrt{\epsilon}$, and its output shrinks. The later norms scale it up again, so the
# accuracy falls only at still lower contrasts.
#
# A shift adds a constant to each channel of the first convolution: $b$ times the sum of that filter's weights. Without padding it is the same at
# every position, so InstanceNorm subtracts it exactly. GroupNorm subtracts one mean from four channels whose constants differ. The
# differences remain, and also enlarge the variance by which the group is divided.

# %% rubric
# Expect GroupNorm and InstanceNorm to be flat from $a = 0.01$ to 10 and to fall at the lowest contrast, and only InstanceNorm to be flat under
# the shift. How far GroupNorm falls depends on the seed. Mark against the student's own plots.
#
# - 1 point: the plots are there, are read correctly with their numbers, and are compared with the prediction.
# - 1 point: in evaluation BatchNorm uses the running statistics, which describe the unchanged images.
# - 1 point: the factor passes through the convolution and cancels in each image's statistics (half), until the variance nears $\epsilon$ (half).
# - 1 point: the shift becomes a different constant in each channel, which a mean for each channel removes and a mean for the group does not.


# %% checks
def forward(x, weights, channels, group_size):
    for width in channels[1:]:
        windows = sliding_window_view(x, (3, 3), axis=(2, 3))
        x = np.einsum("nchwij,dcij->ndhw", windows, wiring.parameter(weights, width, x.shape[1], 3, 3))
        x = np.maximum(wiring.stand_in(x, width // group_size), 0)
    return x


def inputs(draw, group_size, *channels):
    return wiring.arrays(draw, 2, channels[0], 7, 8) | {"channels": [*channels], "group_size": group_size}


ORDER = "A block should be a convolution, the normalization and then the ReLU."
EXERCISE = Exercise(
    section="gn-groups",
    inputs=inputs,
    **wiring.checks(forward, (2, 3, 6, 8), (3, 1, 6, 12), (1, 3, 4, 4, 4), sizes=2, axis=1),
    mistakes={
        ", bias=False": {"": "Your convolutions have a bias. Leave it out."},
        "width, 3": {
            "width, 3, padding=1": "Your convolutions pad their input. They should have no padding."
        },
        "width // group_size": {
            "group_size": "You pass group_size as the number of groups. That number should be the block's channels divided by group_size.",
            "channels[1] // group_size": "Every block has the first block's number of groups. Work it out from each block's own channels.",
            "channels[i] // group_size": "You take the number of groups from the convolution's input channels. Use its output channels.",
        },
        ("conv, norm(", ", width), nn.ReLU()]"): {
            ("conv, nn.ReLU(), norm(", ", width)]"): f"You normalize after the ReLU. {ORDER}",
            ("conv, norm(", ", width)]"): f"Your blocks have no ReLU. {ORDER}",
        },
        "*layers": {"*layers[:-1]": "Your last block has no ReLU. Every block should have one."},
    },
    conventions=conventions.either(
        "activation",
        "use a ReLU",
        "use a leaky ReLU with the slope 0.1 for each ReLU",
        {"nn.ReLU()": "nn.LeakyReLU(0.1)"},
        alike={"0.1": ["0.2", "0.3"]},
        clause="a leaky ReLU of slope 0.1",
    ),
)
