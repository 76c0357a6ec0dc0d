"""Time every layer of normref.nn, forward plus backward, beside the same work in plain torch.

`normbench` times the main kernels. This finds slow layers among all the rest, on sizes that nothing was
tuned for, with the default allocator. Each pair's outputs are first seen to agree.
"""

import argparse
import copy
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from benchmarks.plain_layers import PLAIN
from torch import Tensor, nn

import normref
from normlab.bench.meters import side_by_side
from normlab.bench.tables import markdown
from normref import nn as ours


class Size(NamedTuple):
    n: int
    c: int
    side: int
    steps: int
    d: int
    units: int


SIZES = {"Small": Size(6, 12, 9, 11, 40, 24), "Large": Size(24, 72, 45, 190, 840, 136)}
CONDITION = 20


def layers(size: Size) -> list[tuple[nn.Module, list[Tensor]]]:
    """Each layer, in the mode in which it does its own work, with its inputs."""
    n, c, side, steps, d, units = size
    maps, tokens, sequences = (
        torch.randn(n, c, side, side),
        torch.randn(n, steps, d),
        torch.randn(n, steps, units),
    )
    lines, volumes = maps.flatten(2), maps.unflatten(3, (3, -1))
    condition, lengths = torch.randn(n, CONDITION), torch.randint(steps // 2, steps + 1, (n,))
    wrappers = ours.WeightNorm, ours.WeightStandardization, ours.ScaledWeightStandardization
    groups: list[tuple[list[Tensor], list[nn.Module]]] = [
        ([lines], [ours.BatchNorm1d(c), ours.InstanceNorm1d(c)]),
        ([volumes], [ours.BatchNorm3d(c), ours.InstanceNorm3d(c)]),
        ([maps], [ours.BatchNorm2d(c), ours.InstanceNorm2d(c), ours.GroupNorm(3, c), ours.SyncBatchNorm(c)]),
        ([maps], [ours.GhostBatchNorm(c, 3), ours.BatchGroupNorm(c, 3, 4), ours.BatchRenorm(c)]),
        ([maps], [ours.FrozenBatchNorm(c), ours.ExampleWeightedBatchNorm(c).eval()]),
        ([maps], [ours.LocalResponseNorm(4), ours.FrameworkLRN("onnx", 5, 1e-4, 0.75, 1)]),
        ([maps], [ours.LocalContrastNorm(), ours.DivisiveNorm(c), ours.NFBlock(ours.ScaledReLU(), beta=1.2)]),
        ([maps, maps + 1], [ours.AdaIN()]),
        ([maps.movedim(1, -1).contiguous()], [ours.GlobalResponseNorm(c)]),
        ([tokens], [ours.LayerNorm(d), ours.RMSNorm(d), ours.LlamaRMSNorm(d), ours.GemmaRMSNorm(d)]),
        ([tokens], [ours.LpNorm(), ours.DynamicTanh(d)]),
        ([tokens, tokens + 1], [ours.AddRMSNorm(d), ours.QKNorm(d)]),
        ([tokens, condition], [ours.FiLM(d, CONDITION), ours.AdaLayerNorm(d, CONDITION)]),
        ([tokens, condition], [ours.AdaLayerNormZero(d, CONDITION, nn.Identity())]),
        ([tokens[:, 0]], [wrap(nn.Linear(d, d)) for wrap in wrappers]),
        ([tokens, lengths], [ours.SequenceBatchNorm(d)]),
        ([tokens], [ours.FrameBatchNorm(d, steps)]),
        ([sequences], [ours.BatchNormRNN(units, units, steps), ours.BatchNormLSTM(units, units, steps)]),
        ([sequences], [ours.LayerNormLSTM(units, units), ours.LayerNormGRU(units, units)]),
    ]
    return [(layer, inputs) for inputs, members in groups for layer in members]


def _outputs(result: Any) -> list[Tensor]:
    """Without a recurrent network's last state."""
    first, *rest = result if isinstance(result, tuple) else [result]
    return [first, *(other for other in rest if isinstance(other, Tensor) and other.ndim == first.ndim)]


def _step(
    function: Callable[..., Any], layer: nn.Module, inputs: list[Tensor], penalty: bool
) -> Callable[[], Any]:
    """A forward and a backward pass, for the gradients of the inputs and the parameters.

    With `penalty`, the loss also depends on the first input's gradient, as in WGAN-GP.
    """
    inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
    sources = [tensor for tensor in (*inputs, *layer.parameters()) if tensor.requires_grad]
    upstream = [torch.randn_like(output) for output in _outputs(function(*inputs))]
    if not penalty:
        return lambda: torch.autograd.grad(_outputs(function(*inputs)), sources, upstream)
    direction, sources = torch.randn_like(inputs[0]), sources + [dy.requires_grad_() for dy in upstream[:1]]

    def penalized() -> Any:
        outputs = _outputs(function(*inputs))
        dx = torch.autograd.grad(outputs, inputs[0], upstream, create_graph=True)
        return torch.autograd.grad([*outputs, *dx], sources, [*upstream, direction])

    return penalized


def seconds(layer: nn.Module, inputs: list[Tensor], penalty: bool) -> dict[str, float]:
    name, twin = type(layer).__name__, copy.deepcopy(layer)
    plain: Any = partial(PLAIN[name], twin) if name in PLAIN else normref.revert(twin)
    # A recurrence magnifies rounding, so only the start of each output is compared.
    results = [[output[:, :8] for output in _outputs(function(*inputs))] for function in (layer, plain)]
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3, msg=lambda text: f"{name}: {text}")
    steps = {"ours": _step(layer, layer, inputs, penalty), "torch": _step(plain, twin, inputs, penalty)}
    return side_by_side(steps, "cpu", 9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", nargs="*", help="class names in normref.nn (default: all)")
    parser.add_argument(
        "--units", type=int, default=SIZES["Large"].units, help="in a large recurrent network"
    )
    parser.add_argument("--penalty", action="store_true", help="with a gradient penalty: second derivatives")
    parser.add_argument("--float64", action="store_true", help="in float64, which has no kernels")
    options = parser.parse_args()
    chosen = options.layers
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64 if options.float64 else torch.float32)
    rows: dict[str, list[str]] = {}
    for size in SIZES["Small"], SIZES["Large"]._replace(units=options.units):
        for layer, inputs in layers(size):
            if (name := type(layer).__name__) in chosen or not chosen:
                taken = seconds(layer, inputs, options.penalty)
                row = rows.setdefault(name, [name])
                row += [f"{1000 * taken['ours']:.3g} ms", f"{taken['torch'] / taken['ours']:.2f}x"]
    print(
        markdown(["Layer", *(title for size in SIZES for title in (size, "Speed-up"))], list(rows.values()))
    )


if __name__ == "__main__":
    main()
