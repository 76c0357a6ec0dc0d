"""Investigations: their files' format, their wiring checks, and the effects that their rubrics expect."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from tests.normgrade.exercises.answering import FILES, answer, defined, keys, report

from normgrade.exercises import find
from normgrade.exercises.files import BadExercise, read
from normlab import investigations

WIRING = FILES["batch_norm_mlp"]


def test_the_written_cells_take_their_points_from_the_statements():
    assert [(question.name, question.points) for question in WIRING.questions] == [
        ("batch_norm_mlp_prediction", 1),
        ("batch_norm_mlp_explanation", 4),
    ]
    assert (WIRING.points, WIRING.checked_points, FILES["own_study"].checked_points) == (7, 2, 0)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("batch_norm_mlp", "statement points=7", "statement points=5", "leave some for the check"),
        ("own_study", "statement points=12", "statement points=13", "add up to the statement's"),
        ("batch_norm_mlp", "name=prediction points=1", "name=prediction", "points and a name"),
        ("batch_norm_mlp", "name=prediction", "name=explanation", "a name of its own"),
        ("batch_norm_mlp", "# %% rubric\n# - 1", "# %% text\n# - 1", "one rubric"),
        ("batch_norm_mlp", "# %% checks", "# %% sweep\n# %% checks", "one sweep"),
        ("batch_norm_mlp", "# %% checks", "# %% experiment", "one checks cell"),
    ],
)
def test_a_file_that_breaks_the_format_is_refused(tmp_path, name, old, new, message):
    path = tmp_path / f"{name}.py"
    path.write_text(FILES[name].path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(BadExercise, match=message):
        read(path)


OTHERWISE = """
def batch_norm_mlp(norm, widths, classes):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.out = nn.Linear(widths[-1], classes)
            self.bns = nn.ModuleList(map(norm, widths[1:]))
            self.fcs = nn.ModuleList(nn.Linear(a, b, False) for a, b in zip(widths, widths[1:]))

        def forward(self, x):
            for fc, bn in zip(self.fcs, self.bns):
                x = bn(fc(x)).clamp(min=0)
            return self.out(x)

    return Net()
"""


def test_the_names_and_the_order_of_the_attributes_do_not_matter():
    torch.manual_seed(0)
    state = torch.get_rng_state()
    assert report("batch_norm_mlp", defined("batch_norm_mlp", OTHERWISE)).passed
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("bn(fc(x)).clamp(min=0)", "bn(fc(x).relu())", "You normalize after the ReLU"),
        ("nn.ModuleList(map(norm, widths[1:]))", "[*map(norm, widths[1:])]", "not a submodule"),
        ("map(norm, widths[1:])", "map(norm, widths[:-1])", "but its input has"),
        ("map(norm, widths[1:])", "norm((w,)) for w in widths[1:]", "It takes one int"),
        ("map(norm,", "map(nn.BatchNorm1d,", "torch's own batch_norm. Make that layer by calling norm"),
        ("return Net()", "return Net", "make a torch.nn.Module"),
    ],
)
def test_a_network_that_is_wired_wrongly_is_told_how(old, new, said):
    found = report("batch_norm_mlp", defined("batch_norm_mlp", OTHERWISE.replace(old, new)))
    assert found.score == 0 and said in " ".join([*found.mistakes, *found.notes]), found


def test_one_layer_in_every_place_is_named():
    shared = answer("ResidualStack", ("zip(self.branches,", "zip([self.branches[0]] * len(self.branches),"))
    assert keys(report("ResidualStack", shared)) == {"layer-shared"}


def plots_of(name, seed, monkeypatch):
    """Run a sweep on the book's solutions. For each plot: each line's means, and the baselines."""
    plots, names = [], {}

    def show(values, results, xlabel, ylabel, baselines, seed):
        plots.append(({label: runs.mean(axis=0) for label, runs in results.items()}, [*baselines.values()]))

    monkeypatch.setattr(investigations, "show", show)
    solutions = [find(each).code for each in ("BatchNorm", "LayerNorm", "GroupNorm", name)]
    sweep = FILES[name].texts("sweep")[0].replace("SEED = None", f"SEED = {seed}")
    exec("\n".join([*FILES[name].imports.values(), *solutions, sweep]), names)
    return plots


def initial_scale(plot):
    lines, (baseline,) = plot
    assert (lines["No normalization"] > baseline).tolist() == [False] * 3 + [True] + [False] * 3
    assert (
        lines["BatchNorm"][:4].min() > baseline and lines["BatchNorm"][5:].max() < lines["BatchNorm"][3] - 8
    )


def depth(plot):
    lines, (frequencies, bigram) = plot
    assert lines["Pre-norm"].max() < bigram and lines["Post-norm"][0] < bigram
    assert lines["Post-norm"][-1] > frequencies - 0.1 and lines["Post-norm, warm-up"][-1] < frequencies - 0.3


def lighting(contrast, brightness):
    (scaled, (baseline,)), (shifted, _) = contrast, brightness
    assert min(line[0] for line in shifted.values()) > baseline > scaled["BatchNorm"][3]
    for layer in ("GroupNorm", "InstanceNorm"):
        assert np.ptp(scaled[layer][2:]) < 2 and scaled[layer][0] < scaled[layer][4] - 5
    assert np.ptp(shifted["InstanceNorm"]) < 0.5 and shifted["GroupNorm"][-1] < shifted["GroupNorm"][0] - 10


def large_logits(plot):
    lines, (bigram,) = plot
    assert lines["No QK-norm"][0] < bigram < lines["No QK-norm"][3:].min() < bigram + 0.2
    assert lines["QK-norm"][0] + 0.05 < lines["QK-norm"][-1] < bigram


def few_classes(plot):
    lines, (baseline,) = plot
    assert lines["BatchNorm"][0] < 30 and min(line[-1] for line in lines.values()) > baseline + 10
    assert 60 < lines["LayerNorm"][0] < lines["LayerNorm"][-1] - 5


EFFECTS = {
    "batch_norm_mlp": initial_scale,
    "ResidualStack": depth,
    "group_norm_cnn": lighting,
    "QKNormAttention": large_logits,
    "ResidualMLP": few_classes,
}


def test_every_sweep_that_is_handed_out_has_an_effect_to_show():
    assert {name for name, file in FILES.items() if "SEED" in "".join(file.texts("sweep"))} == {*EFFECTS}


@pytest.mark.parametrize("name", EFFECTS)
def test_a_sweep_waits_for_a_seed(name, monkeypatch, capsys):
    assert plots_of(name, None, monkeypatch) == [] and "SEED" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["batch_norm_mlp", "ResidualStack", "group_norm_cnn"])
def test_a_sweep_starts_in_a_kernel_that_has_run_no_other_exercise(name, monkeypatch, capsys):
    monkeypatch.setattr(investigations, "over_seeds", lambda *_, **__: sys.exit())
    sweep = FILES[name].texts("sweep")[0].replace("SEED = None", "SEED = 1")
    with pytest.raises(SystemExit):
        exec("\n".join([*FILES[name].imports.values(), find(name).code, sweep]), {})
    assert "Using torch's layer" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("name", EFFECTS)
def test_a_sweep_shows_what_its_rubric_expects(name, monkeypatch):
    EFFECTS[name](*plots_of(name, 7, monkeypatch))


@pytest.mark.parametrize(
    "call",
    [
        "norm(num_channels=width, num_groups=width // group_size)",
        "norm(width // group_size, num_channels=width)",
    ],
)
def test_group_norms_arguments_may_be_given_by_name(call):
    assert report(
        "group_norm_cnn", answer("group_norm_cnn", ("norm(width // group_size, width)", call))
    ).passed


def test_finding_a_wiring_exercise_does_not_load_torch():
    code = "import sys, normgrade.exercises as e; e.find('batch_norm_mlp'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
