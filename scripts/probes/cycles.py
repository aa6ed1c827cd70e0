"""Prices a `search` shader's AMD machine code, from Mesa's listing on standard input.

Prints its vector cycles at RDNA's costs, the same at Apple's costs, and the bytes of its round's
loop. Each instruction counts once, or once a turn in a loop inside the round. It is a model: it
ignores latency, caches and RDNA3's dual issue.
"""
import re
import sys
from typing import NamedTuple


class Instruction(NamedTuple):
    name: str
    address: int
    # Where the next instruction is, and where this one branches to, if it does.
    end: int
    target: int | None


# The first pattern that an instruction's name begins with gives its cycles. Others take one.
RDNA = {r".*f64": 16, r"v_mad_[iu]64": 8, r"v_mul_(lo|hi)_[iu]32(_e64)?$": 4, r"v_(.*rev_.|cmp.*_[iu])64": 2}

# From philipturner/metal-benchmarks: a multiply, a shift, a bit extraction and a conversion take
# four cycles. A dot product is four multiplies and four extractions, and an SDWA operand is one.
APPLE = {
    r"v_dot4": 32,
    r"v_lshrrev_b64": 2,  # Mesa moves two registers with it.
    r"v_(lshl|add_lshl|ashr|lshr|bfe|align|perm|cvt)|v_mul_(lo|hi|u32)|v_mad_u32|v_.*_sdwa": 4,
    r"v_(add3|or3|xad|and_or|med3)": 2,
}


def parse(listing: str) -> list[Instruction]:
    _, found, code = listing.rpartition("disasm:")
    if not found:
        sys.exit("there is no listing")
    instructions: list[Instruction] = []
    end = 0
    for name, words in re.findall(r"^\t(\w+).*; ((?:[0-9a-fA-F]{8} ?)+)$", code, re.MULTILINE):
        address, end = end, end + 4 * len(words.split())
        # A branch's low 16 bits are a signed count of words from its end.
        offset = (int(words[4:8], 16) ^ 0x8000) - 0x8000
        target = end + 4 * offset if re.match(r"s_c?branch", name) else None
        instructions.append(Instruction(name, address, end, target))
    return instructions


def cycles(name: str, costs: dict[str, int]) -> int:
    listed = (cost for pattern, cost in costs.items() if re.match(pattern, name))
    return next(listed, 1) if name.startswith("v_") else 0


def main() -> None:
    code = parse(sys.stdin.read())
    loops = [range(it.target, it.end) for it in code if it.target is not None and it.target <= it.address]
    # LLVM lists every branch with an offset of zero, so it shows no loops.
    round_loop = max(loops, key=len, default=range(0))
    turns = {it.address: 1 for it in code}
    for loop in loops:
        if loop.start > round_loop.start and loop.stop < round_loop.stop:
            # It is over three quads of seventh powers, or else over the MDS's two halves.
            inside = [it for it in code if it.address in loop]
            count = 3 if any(it.name.startswith("v_mul_hi") for it in inside) else 2
            turns.update((it.address, count) for it in inside)
    totals = (sum(turns[it.address] * cycles(it.name, costs) for it in code) for costs in (RDNA, APPLE))
    print(*totals, len(round_loop) or "-")


main()
