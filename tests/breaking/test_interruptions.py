"""Whatever stops a command, the earlier result stays whole and nothing else is left."""

import os
import resource
import signal
import subprocess
import sys
import time

import pytest

import rxlens
from rxlens.storage.hashes import sha256

QUICK = ["--prescribers=groups=4", "--prescribers=reruns=0"]


def contents(folder):
    return {path.relative_to(folder): sha256(path) for path in folder.rglob("*") if path.is_file()}


def wait_until(is_so):
    end = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < end
        time.sleep(0.002)


def appeared(folder, pattern):
    try:
        return any(folder.glob(pattern))
    except FileNotFoundError:
        return False


def start(*arguments, home, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "rxlens", *map(str, arguments), "--out", home / "out"],
        env=os.environ | {"TMPDIR": str(home)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    )


@pytest.fixture
def earlier(everything, tmp_path, command):
    """A result that the command may replace, and its files' hashes."""
    if command == "simulate":
        rxlens.simulate(tmp_path / "out", patients=10)
    else:
        (rxlens.load if command == "load" else rxlens.adherence)(everything[0], out=tmp_path / "out")
    return contents(tmp_path)


def arguments_of(command, everything):
    given = {"run": [*everything, *QUICK], "rates": everything[1:], "simulate": ["--patients", 50_000]}
    return [command, *given.get(command, everything[:1])]


@pytest.mark.parametrize(
    ("command", "stop", "once_there_is"),
    [
        ("run", signal.SIGKILL, "new/screen"),
        ("run", signal.SIGINT, "dataset/fills-*"),
        ("load", signal.SIGKILL, "new/*/*/*.arrow"),
        ("episodes", signal.SIGTERM, "new/*.parquet"),
        ("screen", signal.SIGHUP, "dataset/fills-*"),
        ("rates", signal.SIGINT, "*posted*"),
        ("simulate", signal.SIGKILL, "new/claims.csv"),
    ],
)
def test_a_signal_in_the_middle(command, stop, once_there_is, everything, earlier, tmp_path):
    with start(*arguments_of(command, everything), home=tmp_path) as process:
        wait_until(lambda: appeared(tmp_path, f".rxlens-work-*/rows/{once_there_is}"))
        os.killpg(process.pid, stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    wait_until(lambda: [path.name for path in tmp_path.iterdir()] == ["out"])
    assert contents(tmp_path) == earlier


@pytest.mark.parametrize(
    ("command", "most_bytes"), [("load", 10**5), ("rules", 4 * 10**6), ("simulate", 10**6)]
)
def test_a_disk_that_takes_no_more(command, most_bytes, everything, earlier, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    with start(*arguments_of(command, everything), home=tmp_path, preexec_fn=limit) as process:
        assert (
            process.stderr.read()
            .splitlines()[-1]
            .startswith(f"Cannot write {tmp_path / 'out'} (File too large)")
        )
    assert process.returncode == 2
    assert contents(tmp_path) == earlier


def test_two_commands_at_once_on_one_folder_leave_one_whole_result(everything, tmp_path):
    with (
        start("episodes", everything[0], home=tmp_path) as one,
        start("adherence", everything[0], home=tmp_path) as other,
    ):
        assert (one.wait(), other.wait()) == (0, 0)
    listed = rxlens.open_result(tmp_path / "out").record["files"]
    found = {str(path): digest for path, digest in contents(tmp_path / "out").items()}
    assert found == listed | {"run.json": found["run.json"]}
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
