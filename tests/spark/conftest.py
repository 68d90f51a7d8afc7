"""Spark in its three forms, each started here and bound to loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import pyspark
import pytest
from helpers import missing

HOST = "127.0.0.1"
BIN = Path(pyspark.__file__).parent / "bin"
# These processes live for seconds, too short for Java's slower compiler to pay.
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    if not shutil.which("java"):
        missing("Java")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "SPARK_HOME": BIN.parent,
            "SPARK_LOCAL_IP": HOST,
            "SPARK_LOCAL_DIRS": tmp_path_factory.mktemp("spark"),
            "PYSPARK_PYTHON": sys.executable,
            "JAVA_TOOL_OPTIONS": QUICK_JAVA,
        }.items():
            patch.setenv(name, str(value))
        yield


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def wait_until(is_ready, seconds=120):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        with suppress(OSError):
            if is_ready():
                return
        time.sleep(0.05)
    raise TimeoutError


def is_listening(port):
    socket.create_connection((HOST, port)).close()
    return True


@contextmanager
def running(folder, *command):
    """Yields a function that kills the process with all that it started."""
    with (
        (folder / "log").open("ab") as log,
        subprocess.Popen(
            list(map(str, command)), cwd=folder, stdout=log, stderr=log, start_new_session=True
        ) as process,
    ):

        def kill():
            # Spark's Python processes leave the group but not the session.
            for pid in (int(entry.name) for entry in Path("/proc").glob("[0-9]*")):
                with suppress(ProcessLookupError):
                    if os.getsid(pid) == process.pid:
                        os.kill(pid, signal.SIGKILL)

        try:
            yield kill
        finally:
            kill()


@pytest.fixture
def connect_url(tmp_path):
    port = free_port()
    options = {"connect.grpc.binding.address": HOST, "connect.grpc.binding.port": port, "ui.enabled": "false"}
    with running(
        tmp_path,
        BIN / "spark-submit",
        *("--master", "local[2]", "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"),
        *(word for name, value in options.items() for word in ("--conf", f"spark.{name}={value}")),
    ):
        wait_until(lambda: is_listening(port))
        yield f"sc://{HOST}:{port}"


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """A standalone master and two workers of one core."""
    port, page = free_port(), free_port()
    url = f"spark://{HOST}:{port}"
    monkeypatch.setenv("SPARK_MASTER_OPTS", "-Dspark.master.rest.enabled=false")

    def states():
        with build_opener(ProxyHandler({})).open(f"http://{HOST}:{page}/json/") as answer:
            return sorted(worker["state"] for worker in json.load(answer)["workers"])

    with ExitStack() as processes:

        def start(role, *options):
            command = BIN / "spark-class", f"org.apache.spark.deploy.{role}", "--host", HOST, *options
            return processes.enter_context(running(tmp_path, *command))

        start("master.Master", "--port", port, "--webui-port", page)
        wait_until(lambda: is_listening(port))
        kills = [
            start(
                "worker.Worker", "-c", 1, "-m", "1g", "-d", tmp_path / name, "--webui-port", free_port(), url
            )
            for name in ("one", "other")
        ]
        wait_until(lambda: states() == ["ALIVE", "ALIVE"])
        yield SimpleNamespace(url=url, states=states, kill_a_worker=kills[0], wait_until=wait_until)
