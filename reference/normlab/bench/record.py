"""Benchmark results as JSON, with what they were measured on."""

import dataclasses
import datetime
import importlib.metadata
import importlib.util
import json
import platform
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import torch

from .. import records
from .timing import Result


@dataclass
class Record:
    device: str
    hardware: str
    versions: dict[str, str]
    date: str
    commit: str | None = None
    results: list[Result] = field(default_factory=list)
    default_allocator: list[Result] = field(default_factory=list)
    real_shapes: list[Result] = field(default_factory=list)
    training_steps: dict[str, dict[str, float]] = field(default_factory=dict)
    steps_with_reused_memory: dict[str, dict[str, float]] = field(default_factory=dict)
    first_call_seconds: float | None = None

    def save(self, path: Path) -> None:
        # Four digits are more than any timing deserves.
        rounded = json.loads(
            json.dumps(dataclasses.asdict(self)), parse_float=lambda text: float(f"{float(text):.4g}")
        )
        path.write_text(json.dumps(rounded).replace('{"case"', '\n{"case"') + "\n", encoding="utf-8")

    def standard(self) -> list[Result]:
        """The results that the headline figures come from."""
        return [
            r
            for r in self.results
            if (r.family, r.interface, r.dtype) == ("standard", "functional", "float32")
        ]

    def setting(self) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        return f"{self.hardware}; {versions}; {self.date}" + (
            f"; commit {self.commit}" if self.commit else ""
        )


def _processor() -> str:
    name = platform.processor()
    if sys.platform == "linux" and (
        found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    ):
        name = found[1]
    vectors, threads = torch.backends.cpu.get_cpu_capability(), torch.get_num_threads()
    return f"{name or platform.machine()}, {vectors}, threads: {threads}"


def new_record(device: str) -> Record:
    """An empty record for this machine and day."""
    compiler = "triton" if device == "cuda" else "numba"
    versions = {"torch": str(torch.__version__), compiler: importlib.metadata.version(compiler)}
    if device == "cuda" and importlib.util.find_spec("liger_kernel"):
        versions["Liger-Kernel"] = importlib.metadata.version("liger-kernel")
    hardware = torch.cuda.get_device_name() if device == "cuda" else _processor()
    return Record(device, hardware, versions, datetime.date.today().isoformat())


def checked_out_commit(folder: Path) -> str | None:
    """The commit of the checkout at `folder`, with "-dirty" if it is edited. None in a plain copy."""
    if not (folder / ".git").exists():
        return None
    describe = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.check_output(describe, cwd=folder, text=True).strip()


def record_path(device: str) -> Path:
    return records.FOLDER / f"benchmark_{device}.json"


def load_record(device: str) -> Record:
    """The project's record for "cpu" or "cuda"."""
    fields = json.loads(record_path(device).read_text(encoding="utf-8"))
    for name in ("results", "default_allocator", "real_shapes"):
        fields[name] = [Result(**result) for result in fields.get(name, [])]
    return Record(**fields)
