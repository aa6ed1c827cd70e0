"""The measurement of scripts/bench-composing."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from programs import MINER, PROVER, Program, keep_apart, start_service, status, until

SECONDS = float(os.environ.get("BENCH_SECONDS", 300))
REPORT_SECONDS = 15


def plain_rate(flags: list[str]) -> float:
    """The rate of the fastest kernel at `bench --workload guess`."""
    words = [MINER, "bench", "--workload", "guess", "--json", *flags]
    lines = subprocess.check_output(words, text=True).splitlines()
    return max(json.loads(line)["per_second"] for line in lines)


def progress(api: str) -> tuple[float, float]:
    """A rig's seconds and guesses so far."""
    rig = status(api)
    return rig["mining_seconds"], rig["mining_seconds"] * rig["rates"]["average"]


def measure(api: str, job: Path, plain: float) -> None:
    """Hands the service the block's job, and follows the rate from that moment."""
    first_seconds, first_guesses = progress(api)
    with job.open() as text:
        subprocess.run([PROVER], stdin=text, stdout=subprocess.DEVNULL, check=True)
    until("a further proof", 30, lambda: status(api)["proofs"]["in_use"] > 1)

    elapsed = 0.0
    while elapsed < SECONDS:
        time.sleep(min(REPORT_SECONDS, SECONDS - elapsed))
        seconds, guesses = progress(api)
        elapsed = seconds - first_seconds
        mean = (guesses - first_guesses) / elapsed
        rig = status(api)
        print(
            f"{elapsed:3.0f} s: {rig['proofs']['in_use']:3} proofs,",
            f"{rig['rates']['last_10s'] / 1e6:.1f} M/s now,",
            f"{mean / 1e6:.1f} M/s on average, {mean / plain:.2f} × guess",
            flush=True,
        )
    print("shares:", rig["shares"], "devices:", rig["devices"])


def main() -> None:
    proposal, job, *flags = sys.argv[1:]
    plain = plain_rate(flags)
    print(f"guess: {plain / 1e6:.1f} M/s", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        keep_apart(Path(folder))
        with Program(os.environ["RECORDED_NODE"], proposal) as node, start_service(flags):
            place = node.lines.get(timeout=60)
            words = [MINER, "mine", "--node", place, "--api", "127.0.0.1:0", "--json", *flags]
            with Program(*words) as miner:
                api = miner.address_of("dashboard")
                # A mean over the first instants is far off.
                until("mining", 120, lambda: status(api)["mining_seconds"] > 5)
                measure(api, Path(job), plain)


main()
