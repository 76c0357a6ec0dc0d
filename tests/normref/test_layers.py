"""What every module must do."""

import copy
import pickle

import pytest
import torch
from tests.normref.layers import LAYERS, RECURRENT, build
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

from normref import nn

# Relative to the largest right value. Some layers round several times, around a matrix product.
TOLERANCE = {torch.float64: 1e-10, torch.float32: 1e-5, torch.bfloat16: 2**-6, torch.float16: 2**-9}
every_layer = pytest.mark.parametrize("name", LAYERS)


def outputs_and_gradients(call, module, inputs):
    outputs = tree_leaves(call(*inputs))[:2]  # an LSTM's c is checked through its h
    generator = torch.Generator().manual_seed(1)
    upstream = [torch.randn(y.shape, generator=generator).bfloat16().to(y) for y in outputs]
    sources = [tensor for tensor in (*inputs, *module.parameters()) if tensor.requires_grad]
    return [*outputs, *torch.autograd.grad(outputs, sources, upstream)]


def test_no_module_is_left_out():
    built = {type(part).__name__ for layer in LAYERS.values() for part in layer.make().modules()}
    missing = set(nn.__all__) - built
    assert not missing, "add these to layers_for in tests/normref/layers.py"


@every_layer
@pytest.mark.parametrize("dtype", TOLERANCE, ids=str)
def test_values_and_gradients_match_the_formula_in_float64(name, dtype, device):
    module, inputs = build(name, dtype)
    module, inputs = module.to(device), [x.to(device) for x in inputs]
    exact = copy.deepcopy(module).double()
    exact_inputs = [x.detach().double().requires_grad_() if x.requires_grad else x for x in inputs]
    right = outputs_and_gradients(lambda *xs: LAYERS[name].formula(exact, *xs), exact, exact_inputs)
    # A recurrence rounds its state at every step, and its norms of a few values magnify that.
    tolerance = TOLERANCE[dtype] * (8 if name in RECURRENT else 1)
    for ours, expected in zip(outputs_and_gradients(module, module, inputs), right, strict=True):
        assert ours.dtype == dtype
        assert_close(ours.double(), expected, rtol=0, atol=tolerance * max(expected.abs().max().item(), 1))


@every_layer
def test_copies_and_pickles_carry_the_state(name):
    module, inputs = build(name)
    module(*inputs)
    loaded = LAYERS[name].make()
    loaded.load_state_dict(module.state_dict())
    for twin in (copy.deepcopy(module), pickle.loads(pickle.dumps(module)), loaded):
        assert repr(twin) == repr(module)
        assert_close(twin.eval()(*inputs), module.eval()(*inputs), rtol=0, atol=0)


@every_layer
def test_evaluation_changes_nothing_and_treats_samples_apart(name):
    module, inputs = build(name, torch.float64)
    module(*inputs)
    before = copy.deepcopy(module.eval().state_dict())
    together, alone = tree_leaves(module(*inputs)), tree_leaves(module(*(x[1:2] for x in inputs)))
    assert_close([y[1:2] for y in together], alone)
    assert_close(module.state_dict(), before, rtol=0, atol=0)


@every_layer
@pytest.mark.parametrize("training", [True, False])
def test_an_empty_batch_passes_and_changes_nothing(name, training):
    module, inputs = build(name)
    before = copy.deepcopy(module.train(training).state_dict())
    outputs = tree_leaves(module(*(x[:0].requires_grad_(x.is_floating_point()) for x in inputs)))
    assert all(len(y) == 0 for y in outputs)
    assert_close(module.state_dict(), before, rtol=0, atol=0)
    sum(y.sum() for y in outputs).backward()
    assert not any(parameter.grad.any() for parameter in module.parameters() if parameter.grad is not None)


@every_layer
def test_autocast_trains(name):
    module, inputs = build(name)
    right = tree_leaves(copy.deepcopy(module)(*inputs))[0]
    with torch.autocast("cpu", torch.bfloat16):
        y = tree_leaves(module(*inputs))[0]
    y.square().sum().backward()
    assert_close(y.float(), right, rtol=0.05, atol=0.1)
    assert inputs[0].grad.isfinite().all()


@pytest.mark.slow
@every_layer
def test_compiles_as_one_graph(name):
    module, inputs = build(name)
    eager = copy.deepcopy(module)
    torch.compiler.reset()
    compiled = torch.compile(module, fullgraph=True, backend="aot_eager")
    ours, right = outputs_and_gradients(compiled, module, inputs), outputs_and_gradients(eager, eager, inputs)
    assert_close(ours, right, rtol=1e-4, atol=1e-4)
    assert_close(module.state_dict(), eager.state_dict())
    if list(module.buffers()):
        with torch.no_grad():
            assert_close(compiled.eval()(*inputs), eager.eval()(*inputs), rtol=1e-4, atol=1e-4)
