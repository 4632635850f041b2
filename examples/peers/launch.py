"""A framework in miniature: one process for each run of the job `peers`, until the job ends."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

HEDDLE = os.environ.get("HEDDLE", "heddle")
JOB = "peers"

Processes = dict[int, "subprocess.Popen[bytes]"]


def stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    process.wait()


def follow(app: Path, running: Processes) -> None:
    """Starts and stops processes, which are kept by the id of their run, to match the file."""
    tasks = json.loads(app.read_text())["tasks"]
    wanted = {task["run"]: task["index"] for task in tasks if task["state"] == "running"}
    for run in running.keys() - wanted.keys():
        stop(running.pop(run))
    for task in tasks:
        if task["state"] == "evicting":
            release = ["release", JOB, f"{task['name']}/{task['index']}", f"--run={task['run']}"]
            subprocess.run([HEDDLE, "job", *release], check=False)
    for run in wanted.keys() - running.keys():
        peer = Path(__file__).with_name("peer.py")
        running[run] = subprocess.Popen([sys.executable, peer, app, str(wanted[run])])


def main(folder: str) -> int:
    app = Path(folder, "app.json")
    running: Processes = {}
    sync = subprocess.Popen([HEDDLE, "info", "sync", JOB, "--dir", folder, "--wait"])
    try:
        while sync.poll() is None:
            if app.exists():
                follow(app, running)
            time.sleep(0.1)
    finally:
        for process in [sync, *running.values()]:
            stop(process)
    return sync.returncode


if __name__ == "__main__":
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as passing:
        sys.exit(main(passing))
