"""The half of scripts/check-composing that runs inside the network namespace."""

import fcntl
import json
import os
import shlex
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from programs import MINER, PROVER, Json, Program, keep_apart, start_service, status, until

NETWORK = "testnet-1"
COIN = 4 * 10**30
BLOCK_REWARD = 128 * COIN
# With this many proofs, the composer's own wins one block in that many.
WANTED_PROOFS = 32


def bring_loopback_up() -> None:
    """Does what `ip link set lo up` does, as a machine with a GPU may lack that program."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("the node sends UPnP discovery, so it runs only where there is nothing but loopback")
    set_flags, up_and_running = 0x8914, 0x41
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sh22x", b"lo", up_and_running))


class Node:
    """A stock node that composes through our prover."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / "log"
        # The node looks for `neptune-prover` beside itself. The stock one only runs the proxy.
        core = folder / "neptune-core"
        core.write_bytes(Path(os.environ["NEPTUNE_CORE"]).read_bytes())
        prover = folder / "neptune-prover"
        prover.write_text(f"#!/bin/sh\nexec {shlex.quote(PROVER)}\n")
        for program in (core, prover):
            program.chmod(0o700)
        words = [core, "--network", NETWORK, "--data-dir", folder, "--compose"]
        words += ["--tx-proving-capability", "singleproof", "--guesser-fraction", "0.25"]
        environment = os.environ | {"RUST_MIN_STACK": "67108864"}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(words, env=environment, stdout=log, stderr=log)

    def ask(self, call: str, **arguments: Any) -> Any:
        """Makes one tarpc call. Returns `None` while the node does not answer."""
        if self.process.poll() is not None:
            raise RuntimeError("the node has ended")
        try:
            cookie = (self.folder / NETWORK / ".cookie").read_bytes()
            trace = {"trace_id": [0] * 16, "span_id": 0, "sampling_decision": "Unsampled"}
            context = {"deadline": {"secs": 60, "nanos": 0}, "trace_context": trace}
            message = {call: {"token": {"Cookie": list(cookie)}} | arguments}
            request = json.dumps({"Request": {"context": context, "id": 1, "message": message}})
            with socket.create_connection(("127.0.0.1", 9799)) as connection:
                connection.sendall(struct.pack(">I", len(request)) + request.encode())
                replies = connection.makefile("rb")
                (length,) = struct.unpack(">I", replies.read(4))
                return json.loads(replies.read(length))["message"]["Ok"][call].get("Ok")
        except (OSError, struct.error):
            return None

    def compose(self) -> None:
        """Waits for a proposal, and stops the node from composing the same height again."""

        def proposal() -> Any:
            time.sleep(0.4)
            return self.ask("BestProposal")

        until("a proposal", 240, proposal)
        self.ask("PauseMiner")

    def check_tip(self, found: Json) -> None:
        """The block must be the tip, and the wallet must have the whole reward of every block."""
        assert self.ask("BlockDigest", block_selector="tip") == found["hash"]
        header = self.ask("Header", block_selector="tip")
        guesser = header["guesser_receiver_data"]["lock_script_hash"]

        def all_coins() -> list[Json] | None:
            coins = self.ask("ListOwnCoins") or []
            is_whole = sum(it["amount"] for it in coins) == found["height"] * BLOCK_REWARD
            return coins if is_whole else None

        coins = until("both parts of the reward", 20, all_coins)
        assert any(it["lock_script_hash"] == guesser for it in coins)
        print("the wallet's coins:", [it["amount"] / COIN for it in coins], flush=True)


def win(miner: Program) -> Json:
    """The `found` event of the block that is accepted. On a test chain, others may come with it."""
    miner.next_event("found", 40)
    while (block := miner.next_event("block", 60))["fate"] != "accepted":
        assert block["fate"] == "stale", block
    return next(it for it in miner.seen if it["event"] == "found" and it["hash"] == block["hash"])


@contextmanager
def relay_with_proofs() -> Iterator[str]:
    """Runs a relay, and gives its URL once the service has made enough proofs for it."""
    words = [MINER, "relay", "--listen", "127.0.0.1:9790", "--api", "127.0.0.1:0", "--json"]
    with Program(*words) as relay:
        api = relay.address_of("dashboard")
        until("further proofs", 60, lambda: status(api)["proofs"]["in_use"] >= WANTED_PROOFS)
        yield "http://127.0.0.1:9790"


def win_directly(folder: Path, flags: list[str]) -> Json:
    """A test chain's block is solved at once, so the proofs must be in hand before the card starts.

    A relay asks for them first, and is gone before the miner starts. With empty caches, the miner
    takes longer to open the card than to fetch them."""
    with relay_with_proofs():
        empty = tempfile.mkdtemp(dir=folder)
    fresh = {"XDG_CACHE_HOME": empty, "XDG_STATE_HOME": empty, "__GL_SHADER_DISK_CACHE": "0"}
    with Program(MINER, "mine", "--json", *flags, **fresh) as miner:
        return win(miner)


def win_through_a_relay(folder: Path, flags: list[str]) -> Json:
    # The rig has no service and no state folder in common with the relay.
    apart = {"TIP5_PROVER_DIR": str(folder / "none"), "XDG_STATE_HOME": str(folder / "rig")}
    with relay_with_proofs() as url:
        with Program(MINER, "mine", "--node", url, "--json", *flags, **apart) as rig:
            return win(rig)


def win_each_way(node: Node, flags: list[str]) -> None:
    for way in (win_directly, win_through_a_relay):
        for _ in range(2):
            node.compose()
            found = way(node.folder, flags)
            node.check_tip(found)
            node.ask("RestartMiner")
            if found["proof"]:
                break
        assert found["proof"], "two blocks in a row were won on the composer's own proof"
        print(f"{way.__name__}: block {found['height']} is the tip, on a further proof", flush=True)


def main() -> None:
    bring_loopback_up()
    flags = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        keep_apart(Path(folder))
        with start_service(flags):
            node = Node(Path(folder))
            try:
                win_each_way(node, flags)
            except BaseException:
                print(*node.log.read_text().splitlines()[-15:], sep="\n")
                raise
            finally:
                node.process.kill()
                node.process.wait()


main()
