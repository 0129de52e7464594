"""Everything that users are shown runs."""

import doctest
import importlib
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from torch_lrmod import training, unrolled

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.name: "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}


@pytest.mark.parametrize("page", sorted(name for name, code in EXAMPLES.items() if code))
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[page], {})


@pytest.mark.parametrize("package", [training, unrolled], ids=["training", "unrolled"])
def test_docstrings_in_the_folders_that_pytest_cannot_import_by_path(package):
    names = [x.name for x in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 0
    assert not any(result.failed for result in results)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda x: x.stem)
def test_a_notebook_runs_and_draws(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    assert any("image/png" in output.get("data", ()) for output in outputs)


@pytest.mark.parametrize("name", ["detector", "objects"])
def test_a_worked_example_trains(name, tmp_path):
    command = [sys.executable, ROOT / f"examples/{name}.py", "--steps=2", "--seeds=1", "--clips=4"]
    command += ["--fronts", "median", "layer", "learning"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True, cwd=tmp_path)
    assert re.search(r"\| layer +\| +[01]\.\d+ \|", printed.stdout)


def test_the_benchmark_prints_its_table(tmp_path):
    command = [sys.executable, ROOT / "benchmarks/speed.py", "--only", "batch"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True, cwd=tmp_path)
    assert re.search(r"\| as a batch (\| [\d,.]* ){7}\|", printed.stdout)


def test_the_rings_network_leads_on_the_sweep(tmp_path):
    command = [sys.executable, ROOT / "benchmarks/sweep.py", "objects", "--scenes=5"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True, cwd=tmp_path)
    network, classic = re.search(r"\| all +\| +(\S+) \| +(\S+) \|", printed.stdout).groups()
    assert float(network) >= float(classic)


def test_the_ablation_prints_its_table(data, tmp_path):
    command = [sys.executable, ROOT / "benchmarks/ablation.py", f"--data={data}", "--only=targets"]
    command += ["--videos=1", "--frames=20"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True, cwd=tmp_path)
    assert re.search(r"\| the low-rank update +(\| +[01]\.\d+ ){2}\|", printed.stdout)
