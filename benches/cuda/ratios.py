"""Prints the table for scripts/compare-cuda from the folder of results that it names."""

import json
import sys
from pathlib import Path
from typing import Any


def rows(name: str) -> list[dict[str, Any]]:
    lines = Path(sys.argv[1], f"{name}.json").read_text().splitlines()
    return [json.loads(line) for line in lines]


def main() -> None:
    (yardstick,), (ported,) = rows("yardstick"), rows("ported")
    print(yardstick["device"])
    for workload in ["guess", "guess-many", "guess-proofs", "guess-plain", "permute"]:
        unit = "permutations" if workload == "permute" else "guesses"
        base: float = yardstick[f"{unit}_per_second"]
        rates: dict[str, float] = {"yardstick": base}
        if workload in ported:
            rates["ported"] = ported[workload]
        rates |= {row["kernel"]: row["per_second"] for row in rows(workload)}
        print(f"\n{workload:13} {'M/s':>9}  × yardstick  × ported  × twenty-first")
        for name, rate in rates.items():
            to_ported = f"{rate / rates['ported']:.3f}" if "ported" in rates else ""
            to_peer = rate / rates["twenty-first"]
            print(f"{name:13} {rate / 1e6:9.1f} {rate / base:12.3f} {to_ported:>9} {to_peer:15.1f}")


main()
