"""What only a whole process shows: signals, a full disk, and the connections that it opens."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter

import polars as pl
import pytest

import listbias

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def start(
    tmp_path, server, prelude="", methods=("plain",), trials=300, concurrency=8, **environment
):
    keys = server.model(concurrency=concurrency)
    model = ", ".join(f"{k} = {json.dumps(v)}" for k, v in keys.items())
    (tmp_path / "e.toml").write_text(
        f"trials = {trials}\nlengths = [5]\nmethods = {json.dumps(methods)}\nmodels = [{{{model}}}]"
    )
    code = f"{prelude}\nfrom listbias.cli import main\n"
    code += "raise SystemExit(main(['run', 'e.toml', '--out', 'run', '--no-report']))"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = os.environ | environment
    return subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, env=environment, **pipes)


def signalled(process, server, after, sent):
    """The server itself sends the signal, so that the run cannot get ahead of it."""

    async def script(count, request):
        if count >= after:
            server.script = None
            process.send_signal(sent)

    server.script = script
    return process.communicate()[1].decode()


def finish(tmp_path):
    status = listbias.run(tmp_path / "e.toml", tmp_path / "run", report=False, progress=False)
    assert status.state == "finished"
    assert pl.read_parquet(status.path / "trials.parquet")["trial_id"].is_unique().all()
    return status


@pytest.mark.parametrize("sent", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupt_saves_the_calls_in_flight(endpoint, tmp_path, sent):
    server = endpoint(latency=0.05)
    process = start(tmp_path, server, "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)")
    said = signalled(process, server, 40, signal.Signals[sent])
    assert process.returncode == 130 and "Traceback" not in said
    assert pl.read_parquet(tmp_path / "run" / "calls.parquet").height == len(server.seen) < 300
    assert finish(tmp_path).answered == len(server.seen) == 300


def test_after_kill_9_only_calls_in_flight_are_repeated(endpoint, tmp_path):
    server = endpoint(latency=0.02)
    for after in (30, 110, 200):
        signalled(start(tmp_path, server), server, after, signal.SIGKILL)
        with (tmp_path / "run" / "calls.jsonl").open("a") as journal:
            journal.write('{"trial_id": "torn')
    status = listbias.status(tmp_path / "run")
    assert status.state == "stopped" and 150 < status.answered < 300
    assert listbias.analyze(status, replicates=100).summary["answered"].item() == status.answered
    saved, before = pl.read_parquet(status.path / "calls.parquet")["trial_id"], len(server.seen)
    assert finish(tmp_path).calls == 300
    assert not {key[:-2] for key in server.keys[before:]} & set(saved)
    assert Counter(server.keys).total() <= 300 + 3 * 8


def test_a_full_disk_stops_the_run_cleanly_and_it_resumes(endpoint, tmp_path):
    server = endpoint()
    prelude = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1_100_000,) * 2)"
    process = start(tmp_path, server, prelude, trials=2000)
    said = process.communicate()[1].decode()
    assert process.returncode == 3 and "Free some disk space" in said and "Traceback" not in said
    assert finish(tmp_path).answered == 2000
    assert len(server.seen) <= 2000 + 8


def test_a_low_limit_on_open_files_fails_no_call(endpoint, tmp_path):
    """macOS starts a process with a limit of 256, which is also the default `concurrency`."""
    server = endpoint(latency=0.2)
    prelude = """if True:
        import resource
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, hard))"""
    process = start(tmp_path, server, prelude, concurrency=256)
    process.communicate()
    assert process.returncode == 0
    assert pl.read_parquet(tmp_path / "run" / "calls.parquet")["attempts"].to_list() == [1] * 300


def test_a_run_connects_to_its_endpoint_alone(endpoint, tmp_path):
    """The hook sees every thread, and stays for the exit, when telemetry would be flushed."""
    server = endpoint()
    (tmp_path / ".guardrailsrc").write_text("enable_metrics=true\n")
    prelude = """if True:
        import sys
        def hook(event, args):
            if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
                address = args[:2] if event == "socket.getaddrinfo" else args[1]
                print("contact", address[0], address[1], flush=True)
                if address[0] != "127.0.0.1":
                    raise OSError("refused by the test")
        sys.addaudithook(hook)"""
    process = start(tmp_path, server, prelude, ("two-step", "direct"), 3, HOME=str(tmp_path))
    lines = process.communicate()[0].decode().splitlines()
    contacts = {line for line in lines if line.startswith("contact")}
    assert process.returncode == 0
    assert contacts == {f"contact 127.0.0.1 {server.url.rpartition(':')[2]}"}


def test_a_cp1252_console_shows_any_item(tmp_path):
    text = 'methods = ["plain"]\nselect = 1\nmodels = [{id = "sim/fair", label = "東京"}]'
    (tmp_path / "e.toml").write_text(text, encoding="utf-8")
    command = [sys.executable, "-m", "listbias", "run", "e.toml", "--no-report"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True)
    assert rb"\u6771\u4eac" in done.stdout
