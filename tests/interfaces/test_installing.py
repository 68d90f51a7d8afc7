"""The package runs outside the checkout, installed from a wheel or from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def from_wheel(folder):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def from_git(folder):
    """A repository of the working tree, so that a file which git ignores would be missed."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "test"]):
        run(*git, *arguments, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_an_installed_copy_runs_the_real_file(source, real_file, tmp_path):
    target = tmp_path / "installed"
    pip = sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", target
    run(*pip, source(tmp_path / "source"))
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    assert str(target) in run(sys.executable, "-c", "import rxlens; print(rxlens.__file__)", **outside)
    assert (target / "rxlens" / "web" / "templates" / "leads.html").exists()
    if source is from_git:  # Each copy compiles its own kernels, and loading needs the fewest.
        assert "19,997 read" in run(
            target / "bin" / "rxlens", "load", real_file, "--out", "loaded", **outside
        )
        return
    output = run(
        target / "bin" / "rxlens", "prescribers", real_file, "--out", "leads", "--reruns", "0", **outside
    )
    assert "leads among 936 prescribers" in output
