"""Which back end serves which device."""

import importlib
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import torch

from normref import backends, dispatch, functional

triton = pytest.importorskip("triton")


def chosen(device, choice):
    kernels = backends._kernels_on.__wrapped__(torch.device(device), torch.float32, choice)
    return None if kernels is None else kernels.__name__.rpartition(".")[2]


@pytest.fixture
def h100(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    monkeypatch.setattr(triton.runtime, "driver", mock.Mock())


def test_a_supported_card_takes_the_kernels_by_default(h100):
    assert chosen("cuda", "auto") == chosen("cuda", "triton") == "gpu"
    assert chosen("cuda", "formulas") is None


def test_a_choice_holds_for_its_block_on_all_threads():
    with backends.backend("triton"), ThreadPoolExecutor(1) as pool:
        with backends.backend("formulas"):
            assert backends.current_choice() == "formulas"
        assert backends.current_choice() == "triton"
        assert pool.submit(backends.current_choice).result() == "triton"
    assert backends.current_choice() == "auto"


def test_an_old_card_takes_no_kernels(h100, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 5))
    assert chosen("cuda", "auto") is None


def test_other_devices_take_no_kernels(h100, monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "7.0")
    assert chosen("cuda", "auto") is chosen("mps", "auto") is None


def test_without_triton_a_card_takes_no_kernels(h100, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    assert chosen("cuda", "auto") is None


def test_without_a_compiler_for_triton_a_card_takes_no_kernels(h100):
    triton.runtime.driver.active.get_current_device.side_effect = RuntimeError("Failed to find C compiler")
    assert chosen("cuda", "auto") is None


@pytest.mark.parametrize("interpret, kernels", [("1", "gpu"), ("0", "cpu")])
def test_only_the_interpreter_takes_cpu_tensors(interpret, kernels, monkeypatch):
    importlib.import_module("normref.kernels.gpu")  # as the other tests need it, before the variable changes
    monkeypatch.setenv("TRITON_INTERPRET", interpret)
    assert (chosen("cpu", "triton"), chosen("cpu", "auto")) == (kernels, "cpu")


@pytest.mark.parametrize(("layer", "ours"), [(functional.rms_norm, False), (functional.layer_norm, True)])
def test_a_small_call_on_a_card_goes_to_torch_only_where_that_is_as_accurate(layer, ours, monkeypatch):
    monkeypatch.setattr(dispatch, "is_small_on_a_card", lambda x: True)
    dispatch.tapes_for.cache_clear()
    for _ in range(4):  # the last two are replayed
        x = torch.randn(3, 8, requires_grad=True)
        y, right = layer(x, (8,), eps=0.1), getattr(torch, layer.__name__)(x, (8,), eps=0.1)
        assert (y.grad_fn.name() == "_KernelBackward") == ours
        torch.testing.assert_close(*((each, torch.autograd.grad(each[0, 0], x)) for each in (y, right)))
    dispatch.tapes_for.cache_clear()
