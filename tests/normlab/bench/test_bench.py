import dataclasses
import json
import subprocess

import pytest
import torch

from normlab import bench
from normlab.bench import cases, cli, meters, models, record, suite, tables, timing
from normlab.bench.meters import peak_bytes
from normlab.bench.shapes import AWKWARD, KIB, Shapes
from normlab.training import one_thread


@pytest.fixture(autouse=True)
def on_one_thread():
    with one_thread():
        yield


@pytest.mark.parametrize("case", cases.CASES)
def test_every_eager_way_computes_the_layer(case):
    for family in ("standard", *AWKWARD):
        problem = cases.CASES[case].build(Shapes(64 * KIB, family))
        for eager in problem.eager:
            torch.testing.assert_close(
                eager(*problem.inputs), problem.ours(*problem.inputs), atol=2e-3, rtol=0
            )


def test_a_slow_spell_that_ends_within_a_round_does_not_change_the_ratio(monkeypatch):
    seconds = iter([1, 1, *[4, 8] * 2, 4, 2, *[1, 2] * 2])
    monkeypatch.setattr(meters, "_turn", lambda *_: next(seconds))
    taken = meters.side_by_side({"fast": None, "slow": None}, "cpu", rounds=5)
    assert taken["slow"] / taken["fast"] == pytest.approx(2)


@pytest.mark.parametrize("contender", ["ours", "eager"])
def test_a_wrong_contender_is_not_timed(contender, monkeypatch):
    def build(shapes):
        problem = cases.layer_norm(shapes)

        def wrong(x, w, b):
            return problem.ours(x, w, b) * (1 if x.dtype == torch.float64 else 1.01)

        return dataclasses.replace(problem, **{contender: wrong if contender == "ours" else [wrong]})

    monkeypatch.setitem(cases.CASES, "layer_norm", cases.Case("LayerNorm", build))
    with pytest.raises(timing.WrongResult, match=r"off by 1\.0e-02"):
        timing.measure("layer_norm", Shapes(64 * KIB))


def test_an_eager_way_that_fails_is_left_out(monkeypatch):
    def build(shapes):
        problem = cases.layer_norm(shapes)
        return dataclasses.replace(problem, eager=[lambda *_: 1 / 0, *problem.eager])

    monkeypatch.setitem(cases.CASES, "layer_norm", cases.Case("LayerNorm", build))
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        result = timing.measure("layer_norm", Shapes(64 * KIB), rounds=1)
    assert result.error["eager"] < 1e-5


def test_a_record_replaces_only_its_own_section():
    manual = "<!-- cpu record -->\n<!-- end -->\n## GPU\n<!-- cuda record -->\nold\n<!-- end -->\nrest"
    both = cli.with_section(cli.with_section(manual, "cpu", "A"), "cuda", "B")
    assert (
        both
        == "<!-- cpu record -->\n\nA\n\n<!-- end -->\n## GPU\n<!-- cuda record -->\n\nB\n\n<!-- end -->\nrest"
    )


def test_peak_memory_counts_temporaries():
    assert peak_bytes(lambda: torch.empty(1000) + torch.empty(1000), "cpu") == 12_000


def test_the_command_prints_saves_and_plots(tmp_path, capsys):
    outputs = ["--json", str(tmp_path / "run.json"), "--plot", str(tmp_path / "run.svg")]
    cli.main(["rms", "instance", "--sizes", "0.1", "--modules", "--default-allocator", *outputs])
    assert "RMSNorm, module" in capsys.readouterr().out
    results = json.loads((tmp_path / "run.json").read_text())["results"]
    assert [result["case"] for result in results] == ["rms_norm", "instance_norm", "instance_norm_last"]
    assert all(result["error"]["normref"] < 1e-6 for result in results)
    assert "InstanceNorm NHWC" in (tmp_path / "run.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["batchnorm"], "Cases: layer_norm"),
        (["--sizes", "1e9"], "a size from"),
        (["--json", "no/x"], "a folder"),
    ],
)
def test_bad_arguments(arguments, message, capsys):
    with pytest.raises(SystemExit):
        cli.main(arguments)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_manual_and_the_chapters_show_the_record(device):
    made, manual = record.load_record(device), cli.MANUAL.read_text(encoding="utf-8")
    assert tables.manual_section(made) in manual
    assert made.setting() in bench.recorded("layer_norm").data
    assert {result.case for result in made.standard()} == set(cases.CASES)


def test_a_record_without_training_steps_has_no_table_of_them():
    made = dataclasses.replace(record.load_record("cpu"), training_steps={}, steps_with_reused_memory={})
    assert "Training step" not in tables.manual_section(made)


def test_a_new_record_names_the_commit_that_it_measured(tmp_path, monkeypatch):
    def git(*arguments):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    made, manual = record.load_record("cuda"), tmp_path / "manual.md"
    manual.write_text("<!-- cuda record -->\n<!-- end -->")
    assert record.checked_out_commit(tmp_path) is None
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")
    monkeypatch.setattr(suite, "make_record", lambda device: made)
    monkeypatch.setattr(record.records, "FOLDER", tmp_path)
    monkeypatch.setattr(cli, "CHECKOUT", tmp_path)
    monkeypatch.setattr(cli, "MANUAL", manual)

    cli._write_record("cuda")
    commit = git("rev-parse", "--short", "HEAD")
    assert f"commit {commit}." in manual.read_text(encoding="utf-8")
    assert record.checked_out_commit(tmp_path) == f"{commit}-dirty"


@pytest.mark.parametrize(
    ("make", "parameters"),
    [(models.mobilenet_v2, 3_504_872), (models.densenet_121, 7_978_856), (models.resnet_50, 25_557_032)],
)
def test_the_networks_have_their_published_sizes(make, parameters):
    with torch.device("meta"):
        model = make()
        assert model(torch.empty(2, 3, 224, 224)).shape == (2, 1000)
    assert sum(parameter.numel() for parameter in model.parameters()) == parameters


def test_real_shapes_are_timed_as_named_and_shown_with_both_times():
    for selection in suite.real_shapes():
        assert set(selection.cases) <= set(cases.CASES)
    result = timing.measure("batch_norm", Shapes(0, "4x6x5x5"), rounds=1)
    result.device_seconds = {"eager": 3e-5, "normref": 1e-5}
    assert result.shape == [4, 6, 5, 5]
    assert tables.wall_and_device([result]).endswith(" 3.00x |")
