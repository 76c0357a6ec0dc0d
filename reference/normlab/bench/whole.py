"""What a user notices: a whole model's training step, and the wait for a first call."""

import copy
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import normref

from . import models
from .meters import Call, device_seconds, side_by_side
from .timing import EAGER, FUSED, OURS

BATCH = {"cpu": 8, "cuda": 128}
ROUNDS = 21  # with 9, two copies of one model differed by up to 6%
FIRST_CALL = """
import time, torch
x = torch.randn(8, 4, 5, 5, requires_grad=True)
(2 * x).sum().backward()
start = time.perf_counter()
import normref.nn
normref.nn.BatchNorm2d(4)(x).sum().backward()
print(time.perf_counter() - start)
"""


def _models(device: str) -> Iterator[tuple[str, nn.Module, Tensor]]:
    images = torch.randn(BATCH[device], 3, 224, 224, device=device)
    networks = {
        "MobileNetV2": models.mobilenet_v2,
        "DenseNet-121": models.densenet_121,
        "ResNet-50": models.resnet_50,
    }
    for title, make in networks.items():
        if device == "cpu":
            yield title, make(), images
        last: Any = {"memory_format": torch.channels_last}
        yield f"{title}, channels last", make().to(**last), images.contiguous(**last)
    tokens = torch.randn(2 * BATCH[device], 256, 256, device=device, requires_grad=True)
    for norm in nn.LayerNorm, nn.RMSNorm:
        block = nn.Sequential(norm(256), nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256))
        yield f"A feed-forward block of width 256 with {norm.__name__}", block, tokens


def _train_step(model: nn.Module, optimizer: torch.optim.Optimizer, x: Tensor) -> None:
    optimizer.zero_grad()
    with torch.autocast(x.device.type, torch.bfloat16, enabled=x.is_cuda):
        loss = model(x).square().mean()
    loss.backward()
    optimizer.step()


def training_steps(device: str) -> dict[str, dict[str, float]]:
    """Seconds for a step of SGD on each model: with torch's layers, converted, and converted and fused."""
    torch.manual_seed(0)
    results = {}
    for title, model, x in _models(device):
        twins = {EAGER: model.to(device)}
        twins |= {name: normref.convert(copy.deepcopy(model), fuse=name == FUSED) for name in (OURS, FUSED)}
        steps: dict[str, Call] = {
            name: partial(_train_step, twin, torch.optim.SGD(twin.parameters(), 1e-4), x)
            for name, twin in twins.items()
        }
        results[title] = side_by_side(steps, device, ROUNDS)
        if device == "cuda":
            results[f"{title}, by device time"] = {name: device_seconds(step) for name, step in steps.items()}
    return results


def first_call_seconds() -> float:
    """Importing normref and one BatchNorm forward and backward in a new process, compiled code on disk."""
    runs = [subprocess.check_output([sys.executable, "-c", FIRST_CALL]) for _ in range(2)]
    return float(runs[-1])
