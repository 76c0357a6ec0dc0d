"""Code that ran with torch's layers runs the same after `convert`."""

import copy
import itertools
from unittest import mock

import numpy as np
import pytest
import torch
from tests.normref import cases
from tests.normref.layers import LAYERS
from tests.normref.test_conversion import TORCH_LAYERS
from tests.normref.test_drop_in import after_a_step, assert_same_step, images, network
from tests.normref.test_sizes import check_module
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval, fuse_linear_bn_eval
from torch.testing import assert_close

import normref
from normref import backends

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "error:convert left"
)


class PlainRMSNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(width)), 1e-6

    def forward(self, x):
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + self.eps)).to(x.dtype)


def layouts(rank):
    """Every order of the axes: dense, with gaps, and with a last axis of length 1."""
    for order in itertools.permutations(range(rank)):
        back = np.argsort(order).tolist()
        for shape in ([4] * rank, [1, *[4] * (rank - 1)], [4, 4, 1, *[4] * (rank - 3)])[
            : 3 if rank > 3 else 1
        ]:
            x = torch.randn([shape[axis] for axis in order])
            yield x.permute(back)
            yield torch.stack([x, x], -1)[..., 0].permute(back)
    yield torch.randn([4] * (rank - 1)).expand([4] * rank)


def strides(x):
    return [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1]


@pytest.mark.parametrize("backend", ["auto", "formulas"])
@pytest.mark.parametrize(
    ("make", "rank"),
    [
        *TORCH_LAYERS,
        (lambda: nn.BatchNorm1d(4), 3),
        (lambda: nn.GroupNorm(2, 4), 4),
        (lambda: nn.InstanceNorm2d(4), 3),
        (lambda: nn.RMSNorm(4), 4),
    ],
)
def test_outputs_have_torchs_strides(make, rank, backend):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    theirs = make().to(device)
    ours = normref.convert(copy.deepcopy(theirs))
    with normref.backend(backend):
        for x, training in itertools.product(layouts(rank), (True, False)):
            x = (
                torch.empty_strided(x.shape, x.stride(), device=device).copy_(x)
                if device == "cuda" and all(x.stride())
                else x.to(device)
            )
            assert strides(ours.train(training)(x)) == strides(theirs.train(training)(x)), (
                x.shape,
                x.stride(),
            )


def test_a_models_own_layer_keeps_its_strides():
    theirs = PlainRMSNorm(4)
    ours = normref.convert(copy.deepcopy(theirs))
    for x in layouts(4):
        assert strides(ours(x)) == strides(theirs(x)), (x.shape, x.stride())


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(("make", "rank"), TORCH_LAYERS)
def test_the_gradient_of_a_contiguous_input_can_be_viewed(make, rank, create_graph):
    x = torch.randn([4] * rank, requires_grad=True)
    dy = torch.randn([4] * rank).permute(*reversed(range(rank)))
    assert torch.autograd.grad(normref.convert(make())(x), x, dy, create_graph=create_graph)[
        0
    ].is_contiguous()


@pytest.mark.parametrize(("make", "rank"), TORCH_LAYERS)
def test_gradients_of_the_third_order(make, rank):
    def third(layer, x):
        loss = layer(x).sin().sum()
        for _ in range(3):
            (gradient,) = torch.autograd.grad(loss, x, create_graph=True)
            loss = gradient.sin().sum()
        return gradient

    layer, x = normref.convert(make()), torch.randn([4] * rank, generator=torch.Generator().manual_seed(0))
    with normref.backend("formulas"):
        right = third(copy.deepcopy(layer).double(), x.double().requires_grad_())
    cases.assert_near(third(layer, x.requires_grad_()), right, 2e-3, "third derivative")


NUMPY = {
    "GroupNorm": (np.int64(2), np.int32(4), np.float32(1e-3)),
    "LocalResponseNorm": (np.int64(3), np.float32(0.5), np.float64(0.7), 2),
    "BatchNorm2d": (np.int64(4), np.float32(1e-3), np.float32(0.3)),
    "InstanceNorm2d": (np.int64(4), torch.tensor(1e-3), torch.tensor(0.3), True, True),
    "LayerNorm": (np.array([5, 6]), np.float16(1e-3)),
    "RMSNorm": (np.int64(6), np.float32(1e-3)),
}


@pytest.mark.parametrize("name", NUMPY)
def test_numbers_of_numpy_and_torch_as_arguments(name, device):
    ours, theirs = (getattr(module, name)(*NUMPY[name]).to(device) for module in (normref.nn, nn))
    x = torch.randn(3, 4, 5, 6, device=device)
    assert_close((ours(x), ours.state_dict()), (theirs(x), theirs.state_dict()))


@pytest.mark.filterwarnings("ignore:input's size")
@pytest.mark.parametrize(
    "make",
    [lambda: nn.InstanceNorm2d(0), lambda: nn.GroupNorm(3, 6, affine=False)],
    ids=["instance", "group"],
)
def test_a_converted_layer_without_state_takes_any_number_of_channels(make):
    assert_close(normref.convert(make())(images()), make()(images()))


def test_complex_and_nested_tensors():
    x = torch.randn(3, 4, dtype=torch.complex64)
    assert_close(normref.nn.RMSNorm(4, 1e-6, False)(x), nn.RMSNorm(4, 1e-6, False)(x))
    nested = torch.nested.nested_tensor([torch.randn(2, 4), torch.randn(3, 4)], layout=torch.jagged)
    assert_close(normref.nn.LayerNorm(4)(nested).values(), nn.LayerNorm(4)(nested).values())


@pytest.mark.parametrize("tool", [torch.jit.script, torch.fx.symbolic_trace])
def test_a_script_or_an_fx_graph_trains_and_evaluates(tool):
    ours, theirs = tool(normref.convert(network(nn))), network(nn)
    assert_same_step(after_a_step(ours), after_a_step(theirs))
    assert_same_step(ours.eval()(images()), theirs.eval()(images()))


@pytest.mark.parametrize("tool", [torch.jit.script, torch.fx.symbolic_trace])
def test_those_tools_on_one_layer_and_on_a_models_own(tool):
    x = torch.randn(3, 4)
    for theirs in (nn.LayerNorm(4), nn.Sequential(PlainRMSNorm(4))):
        assert_close(tool(normref.convert(copy.deepcopy(theirs)))(x), theirs(x))


def test_a_hook_runs_once_in_an_fx_graph():
    model, x = normref.convert(nn.Sequential(nn.BatchNorm1d(4))), torch.randn(3, 4)
    model[0].register_forward_hook(lambda module, x, y: y + 1)
    assert_close(torch.fx.symbolic_trace(model)(x), model(x))


def test_exported_and_traced_graphs_hold_torchs_operators():
    def operators(model):
        nodes = torch.export.export(model.eval(), (images(),)).graph.nodes
        traced = torch.jit.trace(model, images()).inlined_graph.nodes()
        return [node.target for node in nodes if node.op == "call_function"], {n.kind() for n in traced}

    assert operators(normref.convert(network(nn))) == operators(network(nn))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_quantization():
    from torch.ao import quantization

    def quantized(prepare):
        torch.manual_seed(0)
        layers = nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4), nn.ReLU(), nn.GroupNorm(2, 4), nn.BatchNorm2d(4)
        model = prepare(nn.Sequential(quantization.QuantStub(), *layers, quantization.DeQuantStub())).eval()
        model = quantization.fuse_modules(model, ["1", "2", "3"])
        model.qconfig = quantization.default_qconfig
        return quantization.quantize(model, lambda model: model(images()), [])(images())

    assert_close(quantized(normref.convert), quantized(lambda model: model))


@pytest.mark.parametrize(
    "tool",
    [
        nn.SyncBatchNorm.convert_sync_batchnorm,
        lambda layer: fuse_conv_bn_eval(nn.Conv2d(3, 8, 1).eval(), layer),
        lambda layer: fuse_linear_bn_eval(nn.Linear(3, 8).eval(), layer),
        torch.jit.script,
    ],
)
def test_torchs_tools_never_drop_an_activation(tool):
    with pytest.raises(TypeError, match="includes the activation 'relu'"):
        tool(normref.nn.BatchNorm2d(8, activation="relu").eval())
    tool(normref.nn.BatchNorm2d(8).eval())


def test_an_activation_is_exported():
    layer = normref.nn.BatchNorm2d(3, activation="relu").eval()
    assert_close(torch.export.export(layer, (images(),)).module()(images()), layer(images()))


@pytest.fixture
def no_kernels():
    """The CPU, as a device for which we have no kernels."""
    with mock.patch.object(backends, "_kernels_on", lambda *_: None):
        yield


def test_a_device_without_kernels_takes_torchs_operators(no_kernels):
    model = normref.convert(network(nn))
    with torch.profiler.profile() as profile:
        step = after_a_step(model)
    assert_same_step(step, after_a_step(network(nn)))
    names = {event.name for event in profile.events()}
    assert {f"aten::{layer}_norm" for layer in ("batch", "group", "layer", "rms")} <= names


@pytest.mark.parametrize("name", LAYERS)
def test_every_module_on_a_device_without_kernels(name, no_kernels):
    check_module(name, 0)
    check_module(name, 3)


@pytest.mark.parametrize(("make", "rank"), TORCH_LAYERS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_there_too_the_parameters_of_a_16_bit_input_have_either_dtype(make, rank, dtype, no_kernels):
    layer, x = normref.convert(make()), torch.randn([4] * rank).bfloat16()
    right = copy.deepcopy(layer).double()(x.double())
    assert_close(layer.to(dtype)(x), right.bfloat16())


def test_there_too_a_batch_that_is_not_finite_leaves_the_running_statistics(no_kernels):
    layer = normref.nn.BatchNorm1d(1)
    layer(torch.tensor([[1.0], [torch.inf]]))
    assert_close(layer.state_dict(), nn.BatchNorm1d(1).state_dict())
