"""Errors that NumPy and torch word obscurely get advice. The real libraries raise each one here."""

import numpy as np
import pytest
import torch

from normgrade import assess

SLIPS = {
    "x ^ 2": "a power is written **",
    "eps ^ 0.5": "a power is written **",
    "torch.as_tensor(x) ^ 2": "a power is written **",
    "x.mean(dim=-1)": "NumPy says axis",
    "x.mean(-1, keepdim=True)": "NumPy says axis",
    "x.var(-1, unbiased=False)": "NumPy says axis",
    "torch.as_tensor(x).var(-1, ddof=0)": "NumPy says axis",
    "torch.sqrt(x)": "is not a tensor",
    "x.pow(2)": "is not a tensor",
    "x.view(1, 1, -1)": "is not a tensor",
    "x.reshape(-1, x.size / 1)": "// keeps an int",
    "torch.as_tensor(x).view(-1, x.size / 1)": "// keeps an int",
    "x.sum([0])": "as a tuple",
    "x.sum(range(1))": "as a tuple",
    "gamma(x)": "needs a *",
}


def notes_on(expression):
    return assess("rms_norm", eval(f"lambda x, gamma, eps: {expression}", {"np": np, "torch": torch})).notes


@pytest.mark.parametrize("expression", SLIPS)
def test_the_error_is_followed_by_its_advice(expression):
    error, *_, advice = notes_on(expression)
    assert error.startswith("Your answer raised") and SLIPS[expression] in advice


def test_a_misspelling_gets_none():
    assert notes_on("x.shpe")[-1].startswith("In your code")


def test_shapes_that_were_never_seen_are_not_called_right():
    class BatchNorm(torch.nn.BatchNorm1d):
        def forward(self, x):
            return x * self.gain

    report = assess("BatchNorm", BatchNorm)
    assert "FAIL  training output" in report.text() and "shape and dtype" not in report.text()
