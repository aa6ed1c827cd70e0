"""Runs our programs in the background, for the scripts that try composing on a real GPU."""

import json
import os
import queue
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]

MINER = os.environ.get("TIP5_GPU", "tip5-gpu")
PROVER = os.environ.get("TIP5_PROVER", "tip5-prover")


def until(what: str, seconds: float, look: Callable[[], T | None]) -> T:
    """Calls `look` until it returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return found


def keep_apart(folder: Path) -> None:
    """Gives the programs a socket and a state folder that are not the user's own."""
    os.environ["TIP5_PROVER_DIR"] = str(folder / "prover")
    os.environ["XDG_STATE_HOME"] = str(folder / "state")


class Program:
    """A running program, which is ended when its `with` block is left."""

    def __init__(self, *words: str, **variables: str) -> None:
        environment = os.environ | variables
        self.process = subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=environment)
        self.lines: queue.Queue[str] = queue.Queue()
        self.seen: list[Json] = []
        threading.Thread(target=self.read, daemon=True).start()

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def read(self) -> None:
        for line in self.process.stdout or []:
            self.lines.put(line.strip())

    def next_event(self, name: str, seconds: float) -> Json:
        """Waits for an event of a miner that runs with `--json`, and prints those before it."""
        deadline = time.monotonic() + seconds
        while True:
            event: Json = json.loads(self.lines.get(timeout=max(0, deadline - time.monotonic())))
            self.seen.append(event)
            if event["event"] not in ("start", "status"):
                print(event, flush=True)
            if event["event"] == name:
                return event

    def address_of(self, row: str) -> str:
        """The URL in one row of a miner's `start` event."""
        summary = self.next_event("start", 60)["summary"]
        return next(it["value"] for it in summary if it["name"] == row).split()[0]


def start_service(flags: list[str]) -> Program:
    service = Program(PROVER, "serve", *flags)
    until("the service", 60, Path(os.environ["TIP5_PROVER_DIR"], "socket").exists)
    return service


def status(api: str) -> Json:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{api.rstrip('/')}/status", timeout=10) as reply:
        return json.load(reply)
