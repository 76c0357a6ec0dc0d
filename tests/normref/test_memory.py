"""Only ordinary memory of the right size reaches a kernel, and the kernels start on any machine."""

import functools
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from tests.normref.cases import LAYERS, assert_near, leaves
from tests.normref.test_drop_in import call_of
from torch.testing import assert_close

import normref
from normref import functional as F
from normref.kernels import cpu

every_layer = pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.__name__)


def test_the_gradient_of_channel_moments():
    x = torch.randn(4, 8, 6, 6, generator=torch.Generator().manual_seed(0), requires_grad=True)
    ours, right = F.channel_moments(x), torch.var_mean(x.double(), (0, 2, 3), correction=0)[::-1]
    assert_close(*(torch.autograd.grad((mean * variance).sum(), x) for mean, variance in (ours, right)))


def gradient_penalty(function, inputs):
    (dx,) = torch.autograd.grad(function(*inputs).abs().sum(), inputs[0], create_graph=True)
    return torch.autograd.grad(dx.square().sum(), inputs, allow_unused=True, materialize_grads=True)


def through_a_sign(function, inputs):
    return torch.autograd.grad(function(*inputs).sgn().sum(), inputs)


def negated_lazily(function, inputs):
    y = function(*(torch._neg_view(-tensor) for tensor in inputs))
    return y, *torch.autograd.grad(y, inputs, torch._neg_view(y.detach().cos()))


def saved_negated(function, inputs):
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: t, lambda t: torch._neg_view(-t) if t.is_floating_point() else t
    ):
        y = function(*inputs)
    return torch.autograd.grad(y, inputs, y.detach().cos())


@every_layer
@pytest.mark.parametrize("use", [gradient_penalty, through_a_sign, negated_lazily, saved_negated])
def test_tensors_whose_values_are_not_their_memory(layer, use):
    ours, right, inputs = call_of(layer)
    for actual, expected in zip(use(ours, inputs), use(right, leaves(inputs, torch.float64)), strict=True):
        assert_near(actual, expected, 2e-3, use.__name__)


def test_zeros_without_memory_as_an_input():
    zeros, x = torch._efficientzerotensor((3, 20)), torch.randn(3, 20)
    assert_close(F.layer_norm(zeros, (20,), x[0], x[1]), x[1].expand(3, 20))
    assert_close(F.layer_norm(x, (20,), torch._efficientzerotensor(20), x[1]), x[1].expand(3, 20))


CHANGES = {
    "freed": lambda tensor: tensor.untyped_storage().resize_(0),
    "shrunk": lambda tensor: setattr(tensor, "data", tensor.data[:1].clone()),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("which", ["x", "weight"])
@pytest.mark.parametrize("make", [normref.nn.LayerNorm, normref.nn.BatchNorm1d, normref.nn.DynamicTanh])
def test_a_tensor_that_changed_before_the_backward_pass_is_an_error(make, which, change):
    layer, x = make(40), torch.randn(50, 40, requires_grad=True)
    y = layer(x)
    CHANGES[change](x if which == "x" else layer.weight)
    with pytest.raises(RuntimeError, match="resized, replaced or freed"):
        y.backward(torch.ones_like(y))


@pytest.mark.parametrize("which", ["weight", "running_var", "num_batches_tracked"])
def test_a_freed_parameter_or_buffer_is_an_error(which):
    layer = normref.nn.BatchNorm1d(40)
    CHANGES["freed"](getattr(layer, which))
    with pytest.raises(RuntimeError, match="in 0 bytes"):
        layer(torch.randn(50, 40))


def test_every_entry_of_a_back_end_is_checked():
    gpu = pytest.importorskip("normref.kernels.gpu")
    modules = [getattr(back_end, name) for back_end in (cpu, gpu) for name in back_end.__all__]
    entries = [
        getattr(m, n) for m in modules for n in ("forward", "backward", "moments", "update") if hasattr(m, n)
    ]
    assert len(entries) == 22
    assert all(entry.__code__.co_filename.endswith("bounds.py") for entry in entries)


def test_torchs_private_names_stay_in_one_module():
    private = re.compile(r"\btorch(\.\w+)*\._[A-Za-z]|from torch[\w.]* import .*\b_[A-Za-z]")
    paths = Path(normref.__file__).parent.rglob("*.py")
    assert [path.name for path in paths if private.search(path.read_text())] == ["torch_internals.py"]


A_CALL = """
import torch, normref
x = torch.randn(8, 40).to(torch.{dtype}).requires_grad_()
y = normref.functional.layer_norm(x, (40,))
torch.testing.assert_close(y, torch.nn.functional.layer_norm(x, (40,)), atol=0.01, rtol=0.01)
assert "Kernel" in y.grad_fn.name() or x.dtype == torch.float16
"""
FULL_DISK = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
NO_FOLDER = "import tempfile\ndef refuse(*_, **__): raise PermissionError\ntempfile.TemporaryFile = refuse"


def run_python(program, **environment):
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | environment)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="sets a limit of the process")
@pytest.mark.parametrize("obstacle", [FULL_DISK, NO_FOLDER], ids=["full", "read-only"])
def test_without_a_writable_cache(obstacle, tmp_path):
    program = f"import torch, numba\n{obstacle}\n{A_CALL.format(dtype='float32')}"
    run_python(program, NUMBA_CACHE_DIR=str(tmp_path))
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.slow
def test_a_damaged_cache_entry_is_stored_anew(tmp_path):
    call = functools.partial(run_python, A_CALL.format(dtype="float32"), NUMBA_CACHE_DIR=str(tmp_path))
    call()
    (entry,) = tmp_path.rglob("*.nbc")
    entry.write_bytes(half := entry.read_bytes()[: entry.stat().st_size // 2])
    call()
    call()
    assert entry.stat().st_size > len(half)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(
    "processor",
    [
        {"NUMBA_CPU_NAME": "generic"},
        {"NUMBA_CPU_NAME": "x86-64-v2", "NUMBA_CPU_FEATURES": ""},
        {"NUMBA_CPU_NAME": "x86-64-v2"},
        {"NUMBA_ENABLE_AVX": "0"},
    ],
    ids=str,
)
def test_on_a_processor_without_float16_instructions(processor, tmp_path):
    calls = A_CALL.format(dtype="bfloat16") + A_CALL.format(dtype="float16")
    run_python(calls, NUMBA_CACHE_DIR=str(tmp_path), **processor)


@pytest.mark.skipif(not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="needs huge pages")
def test_a_very_large_output_asks_for_huge_pages():
    x = torch.ones(8192, 1024)
    for _ in range(3):  # the long way, recorded, and replayed
        y = F.rms_norm(x, (1024,), eps=0.0)
        maps = re.findall(
            r"^(\w+)-(\w+) .*?^VmFlags:(.*?)$", Path("/proc/self/smaps").read_text(), re.M | re.S
        )
        (flags,) = [f for start, stop, f in maps if int(start, 16) <= y[4096].data_ptr() < int(stop, 16)]
        assert "hg" in flags.split() and y.equal(x)
