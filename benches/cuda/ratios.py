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
    guesses: float = yardstick["guesses_per_second"]
    permutations: float = yardstick["permutations_per_second"]
    ported_guesses: float = ported["guesses_per_second"]
    print(yardstick["device"])
    print("kernel        M guesses/s  × yardstick  × ported  G permutations/s  × yardstick")
    print(f"{'yardstick':13} {guesses / 1e6:11.1f} {permutations / 1e9:40.3f}")
    print(f"{'ported':13} {ported_guesses / 1e6:11.1f} {ported_guesses / guesses:12.3f}")
    for guess, permute in zip(rows("guess"), rows("permute")):
        g: float = guess["per_second"]
        p: float = permute["per_second"]
        print(
            f"{guess['kernel']:13} {g / 1e6:11.1f} {g / guesses:12.3f} {g / ported_guesses:9.3f}"
            f" {p / 1e9:17.3f} {p / permutations:12.3f}"
        )


main()
