"""Every public function and module against float64, at drawn sizes, with the kernels' addresses checked."""

import copy
import inspect
import random
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from tests.normref import cases
from tests.normref.fences import fenced
from tests.normref.layers import LAYERS, RECURRENT, build, layers_for
from tests.normref.sizes import VALUES, draw_sizes
from tests.normref.test_layers import TOLERANCE, outputs_and_gradients

import normref
from normref import formulas, functional, nn

SEEDS = range(9)
MORE_SEEDS = range(9, 27)
LARGE_SEEDS = range(100, 103)
# In these, torch's matrix product sums a weight's gradient in float32, over up to a million terms.
WITH_A_PRODUCT = [*RECURRENT, "DivisiveNorm", "WeightNorm", "WeightStandardization"]
STEPWISE = [*RECURRENT, "FrameBatchNorm"]


def in_some_layout(draw, x):
    if not x.is_floating_point() or draw.random() < 0.5:
        return x
    return x.detach().movedim(1, -1).contiguous().movedim(-1, 1).requires_grad_()


def check_module(name, seed, dtype=torch.float32, device="cpu", values=None):
    """Training against the formula, then the buffers and evaluation against a copy in float64."""
    draw = random.Random(f"{name} {seed}")
    images, tokens, lengths = draw_sizes(draw, values or VALUES[3 if seed in LARGE_SEEDS else seed % 3])
    if name in STEPWISE:  # their steps are all alike, and a recurrence magnifies rounding
        tokens, lengths = (tokens[0], min(tokens[1], 3), tokens[2]), lengths.clamp(max=3)
    # Among hundreds of rows of 4 values some are nearly constant, and normalizing those magnifies rounding.
    layers = layers_for(images, tokens, lengths, hidden=20)
    module, inputs = build(name, dtype, layers)
    if name == "LocalContrastNorm":  # in even noise, local deviations tie with their average: a kink
        inputs = [
            (x.detach() * torch.linspace(0.2, 2, x.shape[-1])).to(dtype).requires_grad_() for x in inputs
        ]
    module, inputs = module.to(device), [in_some_layout(draw, x.to(device)) for x in inputs]
    exact = copy.deepcopy(module).double()
    exact_inputs = [x.detach().double().requires_grad_() if x.requires_grad else x for x in inputs]
    tolerance = TOLERANCE[dtype] * (8 if name in WITH_A_PRODUCT else 1)

    def compare(mode, ours, right):
        for index, (actual, expected) in enumerate(zip(ours, right, strict=True)):
            where = f"{mode} {index}, seed {seed}, inputs {[(x.shape, x.stride()) for x in inputs]}"
            # A parameter's gradient is a sum, whose terms' errors add up like a random walk.
            terms = 1 if mode == "buffer" else max(1, inputs[0].numel() / expected.numel())
            cases.assert_near(actual, expected, tolerance, where, terms**0.5)

    right = outputs_and_gradients(lambda *xs: layers[name].formula(exact, *xs), exact, exact_inputs)
    with fenced(threads=draw.choice([1, 2, 3, 8])) as launches:
        compare("training", outputs_and_gradients(module, module, inputs), right)
        exact(*exact_inputs)
        compare("buffer", module.buffers(), exact.buffers())
        exact.load_state_dict(module.eval().state_dict())
        right = outputs_and_gradients(exact.eval(), exact, exact_inputs)
        compare("evaluation", outputs_and_gradients(module, module, inputs), right)
    return launches


@pytest.mark.parametrize("name", LAYERS)
def test_modules(name):
    for seed in SEEDS:
        check_module(name, seed)


@pytest.mark.slow
@pytest.mark.parametrize("name", LAYERS)
def test_modules_on_more_and_larger_inputs_and_in_16_bits(name):
    for seed in (*MORE_SEEDS, *LARGE_SEEDS):
        check_module(name, seed)
    for seed, dtype in enumerate([torch.bfloat16, torch.float16] * 2, len(SEEDS)):
        check_module(name, seed, dtype)


@pytest.mark.slow
@pytest.mark.parametrize("name", LAYERS)
def test_modules_on_the_triton_kernels(name, triton_device):
    """gpu/test_paths.py crosses their thresholds. The interpreter is too slow for large inputs here."""
    for seed in SEEDS if triton_device == "cuda" else [0]:
        check_module(name, seed, device=triton_device, values=None if triton_device == "cuda" else 1000)


@pytest.mark.parametrize("shape", [(1, 6, 571, 573), (20, 126, 27, 27), (100, 99, 14, 14)])
@pytest.mark.parametrize("layer", [nn.BatchNorm2d, partial(nn.GroupNorm, 3)])
def test_long_ragged_planes_are_streamed(layer, shape):
    module, x = layer(shape[1]), torch.randn(shape, requires_grad=True)
    exact = normref.revert(copy.deepcopy(module)).double()
    right = outputs_and_gradients(exact, exact, [x.detach().double().requires_grad_()])
    with fenced(threads=3) as launches:
        ours = outputs_and_gradients(module, module, [x])
    assert all(job.streaming for name, job, _ in launches if name.startswith("channels_first"))
    for actual, expected in zip(ours, right, strict=True):
        cases.assert_near(actual, expected, TOLERANCE[x.dtype], "", (x.numel() / expected.numel()) ** 0.5)


@pytest.mark.parametrize("seed", SEEDS)
def test_adaptive_clipping(seed):
    weight = torch.nn.Parameter(torch.randn(draw_sizes(random.Random(seed), VALUES[seed % 3])[0]))
    weight.grad = weight.detach().flip(0) * torch.rand(len(weight), 1, 1, 1) / 50
    right = formulas.adaptive_clip(weight.grad.double(), weight.detach().double(), 0.01, 1e-3)
    functional.clip_grad_adaptive_(weight)
    cases.assert_near(weight.grad, right, 1e-6, "gradient", 0)


def test_no_function_is_left_out():
    called = set()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code))
    try:
        for name in LAYERS:
            check_module(name, 0, torch.float64, values=100)
        for layer in cases.LAYERS:
            cases.check_against_float64(layer, 0, torch.float64, "cpu")
        test_adaptive_clipping(0)
    finally:
        sys.setprofile(None)
    functions = {name: inspect.unwrap(getattr(functional, name)) for name in functional.__all__}
    assert not [name for name, function in functions.items() if function.__code__ not in called]


# Each choice that a kernel's plan makes. The drawn sizes must meet both its sides.
CHOICES = {
    "rows.backward_block": {
        "blocks": lambda job: job.blocks > 1,
        "statistics kept": lambda job: job.statistics is not None,
        "several stretches": lambda job: job.width > 1024,
        "sets": lambda job: job.sets > 1,
    },
    "channels_first.backward": {
        "pieces": lambda job: job.pieces > 1,
        "statistics share a task": lambda job: job.breadth > 1,
        "several stretches": lambda job: job.positions > 1024,
        "short planes": lambda job: job.short,
        "fixed, and in the order of memory": lambda job: job.shared,
        "fixed, with short planes": lambda job: job.fixed and not job.shared,
    },
    "channels_last.backward": {
        "pieces": lambda job: job.pieces > 1,
        "rows joined": lambda job: job.period > job.channels,
        "too wide to join": lambda job: job.period % 16 > 0,
        "several tiles": lambda job: job.pooled_samples * job.positions * job.channels > 32 * job.period,
        "padding": lambda job: job.lengths is not None,
    },
    "window.backward_tile": {"whole planes": lambda job: job.breadth == job.inner},
    "dynamic_tanh.backward_block": {"blocks": lambda job: job.blocks > 1},
}


@pytest.mark.slow
@pytest.mark.parametrize("kernel", CHOICES)
def test_the_sizes_cross_every_threshold(kernel):
    names = {
        "rows": ["LayerNorm", "AdaLayerNorm", "RMSNorm"],
        "window": ["LocalResponseNorm", "FrameworkLRN"],
        "dynamic_tanh": ["DynamicTanh"],
    }.get(kernel.partition(".")[0], ["BatchNorm", "BatchNorm2d", "GroupNorm", "SequenceBatchNorm"])
    launches = [
        each
        for name in names
        for seed in (*SEEDS, *MORE_SEEDS, *LARGE_SEEDS)
        for each in check_module(name, seed)
    ]
    jobs = [(job, workers) for name, job, workers in launches if name == kernel]
    choices = CHOICES[kernel] | {"streaming": lambda job: job.streaming}
    assert not [name for name, holds in choices.items() if len({bool(holds(job)) for job, _ in jobs}) < 2]
    assert {workers > 1 for _, workers in jobs} == {False, True}


WITH_A_FAULT = """
import torch
from normref.kernels.cpu import channels
from tests.normref import cases, fences

def schedule(*arguments, right=channels._schedule):
    # Each sample is a batch of its own, yet has parameters for each batch: it reads past (1, C) tensors.
    cut = right(*arguments)
    return cut._replace(settings=(*cut.settings[:-2], arguments[0].per_batch, False))

channels._schedule = schedule
with fences.fenced():
    for seed in range(40):
        cases.check_against_float64(cases.channel_moments, seed, torch.float32, "cpu")
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names a signal")
def test_the_fences_catch_a_read_past_a_tensor():
    run = subprocess.run([sys.executable, "-c", WITH_A_FAULT], cwd=Path(__file__).parents[2])
    assert run.returncode == -signal.SIGSEGV
