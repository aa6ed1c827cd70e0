// The half of scripts/check-pages that runs in Node. Everything listens on loopback.
//
// usage: node pages.mjs CHROMIUM PROGRAM STEERED_NODE FOLDER
import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { MARKUP, launch, sleep, startBrowser } from "./browsing.mjs";

const [executablePath, program, steeredNode, folder] = process.argv.slice(2);
const { open, capture, close } = await startBrowser(executablePath, folder, 90_000);

/** @type {(child: import("node:child_process").ChildProcess) => Promise<string>} */
const firstLine = async (child) => (await once(createInterface(child.stdout), "line"))[0];

/** @type {() => Promise<{place: string, service: string, order: (line: string) => void}>} */
async function startNode() {
  const child = launch(steeredNode, [], { stdio: ["pipe", "pipe", "inherit"] });
  const [place, service] = (await firstLine(child)).split(" ");
  return { place, service, order: (line) => child.stdin.write(`${line}\n`) };
}

/**
 * Starts a rig or a relay beside a node's prover. Returns its process, and its summary's rows by name.
 * @type {(node: {service: string}, words: string[]) => Promise<any>}
 */
async function start(node, words) {
  const env = { ...process.env, TIP5_PROVER_DIR: node.service, XDG_STATE_HOME: folder };
  const child = launch(program, [...words, "--json"], { env, stdio: ["ignore", "pipe", "ignore"] });
  const { summary } = JSON.parse(await firstLine(child));
  return { child, ...Object.fromEntries(summary.map(({ name, value }) => [name, value])) };
}

/** @type {(node: any, source: string, ...more: string[]) => Promise<any>} */
const startRig = (node, source, ...more) =>
  start(node, ["mine", "-d", "cpu", "--intensity", "20", "--api", "0", "--node", source, ...more]);

/** @type {(node: any, listen: string, api: string) => Promise<any>} */
const startRelay = (node, listen, api) =>
  start(node, ["relay", "--node", node.place, "--listen", listen, "--api", api, "--timer", "silent=20000"]);

/** @type {(page: any, part: string | RegExp) => Promise<void>} */
const bannerSays = (page, part) => page.locator("#verdict").getByText(part).first().waitFor();

/** @type {(page: any, name: string) => Promise<string>} */
const tileValue = (page, name) => page.locator(".tile", { hasText: name }).locator("b").innerText();

// One state folder gets a block of a test chain, and then serves a farm on mainnet.
const testNode = await startNode();
const early = await startRig(testNode, testNode.place, "--worker", "trial", "--blocks", "1");
testNode.order("allow one block");
await once(early.child, "exit");

const node = await startNode();
node.order("be mainnet");
node.order("end the block");
let relay = await startRelay(node, "127.0.0.1:0", "0");
const phone = await open(relay.dashboard, 360, "dark");
const desktop = await open(relay.dashboard, 1000, "light");

/**
 * Waits for both pages to show a verdict with these words, in the banner and in the tab's title.
 * @type {(name: string, headline: string, ...parts: (string | RegExp)[]) => Promise<void>}
 */
async function farmShows(name, headline, ...parts) {
  for (const [page, device] of [[phone, "phone"], [desktop, "desktop"]]) {
    for (const part of parts) await bannerSays(page, part);
    await capture(page, `${name}-${device}`, new RegExp(`^${headline}$`));
    assert.ok((await page.title()).startsWith(headline));
  }
}

await farmShows("no-rig-and-no-puzzle", "Not earning", "No rig is in touch", "no puzzle");

/** The report of each pretend rig. A rig that is taken out falls silent. */
const reports = new Map();
for (let number = 1; number <= 200; number++) {
  const name = number === 200 ? MARKUP : `rig${number}`;
  const card = (_, place) => ({ label: `#${place}`, name: "NVIDIA GeForce RTX 4070", state: "mining", rate: 1.666e8, celsius: 64, watts: 180 });
  const version = number % 50 === 7 ? undefined : "0.1.0";
  reports.set(name, { name, instance: 1, version, is_mining: true, rate: 9.997e8, cards: Array.from({ length: 6 }, card) });
}
(async () => {
  for (; ; await sleep(1000)) {
    for (const report of reports.values()) {
      const body = JSON.stringify({ id: 1, method: "relay_report", params: [report] });
      // The relay may be restarting.
      await fetch(relay.relay, { method: "POST", body }).then((reply) => reply.text(), () => {});
    }
  }
})();

/** @type {(name: string, count: number, change: object) => void} */
const setCards = (name, count, change) => reports.get(name).cards.slice(0, count).forEach((card) => Object.assign(card, change));

node.order("compose");
await farmShows("well", "Well", /200 of 200 rigs mining block \d+ on main/);
const names = await phone.locator(".rig > summary b").allInnerTexts();
assert.deepEqual(names.slice(0, 12), [MARKUP, ...Array.from({ length: 11 }, (_, place) => `rig${place + 1}`)]);
assert.equal(await phone.locator("img").count(), 0);
assert.ok((await phone.locator("#blocks").boundingBox()).y < 400, "the blocks are on a phone's first screen");
assert.ok((await phone.locator(".rig").last().boundingBox()).height < 40, "a rig takes one line");
assert.match(await phone.locator(".rig").last().innerText(), /\b1 G\/s/);
await desktop.getByText("Our node's").waitFor();
await desktop.locator(".tile", { hasText: "Proofs in hand" }).getByText("64", { exact: true }).waitFor();

// A pause between blocks changes neither the headline nor, by much, the estimate.
await desktop.evaluate(() => {
  window.headlines = new Set();
  setInterval(() => window.headlines.add(document.title), 50);
});
node.order("end the block");
await farmShows("pause", "Well", "no puzzle");
assert.notEqual(await tileValue(desktop, "A block every"), "–");
node.order("compose");
await bannerSays(desktop, "mining block");
await desktop.getByText(/composed in [\d.]+ s/).waitFor();
await sleep(5000);
assert.deepEqual(await desktop.evaluate(() => [...window.headlines]), ["Well · tip5-gpu"]);

setCards("rig187", 5, { state: "failed", rate: 0 });
setCards("rig20", 6, { state: "paused", is_too_hot: true, celsius: 88, rate: 0 });
reports.get("rig99").trouble = "the node is behind a chain that another has shown";
await farmShows("bad-rigs", "Degraded", "rig187: 5 of 6 cards failed", "rig20: 6 of 6 cards paused by heat", "rig99: the node is behind");
assert.deepEqual((await phone.locator(".rig > summary b").allInnerTexts()).slice(0, 3), ["rig20", "rig99", "rig187"]);
await phone.getByRole("button", { name: "rig187" }).click();
await phone.locator(".rig[open] .card", { hasText: "#4" }).getByText("failed").waitFor();
await phone.screenshot({ path: `${folder}/open-rig-phone.png` });
await desktop.getByLabel("Filter").fill("OLDER");
assert.deepEqual(await desktop.locator(".rig > summary b").allInnerTexts(), ["rig7", "rig57", "rig107", "rig157"]);
await desktop.getByLabel("Filter").fill("");
await desktop.evaluate(() => scrollTo(0, 0));

// A selection outlasts the page's updates, even as rigs change places around it.
await phone.locator(".rig[open]").getByText("from 127.0.0.1").selectText();
setCards("rig20", 6, { state: "mining", is_too_hot: false });
delete reports.get("rig99").trouble;
await phone.locator(".rig", { hasText: "paused cards" }).waitFor({ state: "detached" });
await sleep(2500);
assert.equal(await phone.evaluate(() => getSelection().toString()), "from 127.0.0.1");
setCards("rig187", 6, { state: "mining" });

for (const fault of ["stop", "hang"]) {
  const began = Date.now();
  node.order(fault);
  await bannerSays(desktop, "its last puzzle is mined for at most");
  console.log(`The page told of the node's ${fault} after ${(Date.now() - began) / 1000} s.`);
  await farmShows(`node-${fault}`, "Degraded", "its last puzzle");
  node.order("return");
  await farmShows(`node-back-from-${fault}`, "Well");
}

// A real rig finds a block, and is seen through a proxy at a path with no slash.
writeFileSync(`${folder}/token`, "");
const real = await startRig(node, relay.relay, "--worker", "shed", "--state-dir", `${folder}/token`);
const proxy = createServer(async (request, response) => {
  const [, route] = request.url.match(/^\/rig1\/?(.*)/) ?? [];
  if (route === undefined) return response.writeHead(404).end();
  const reply = await fetch(real.dashboard + route);
  response.writeHead(reply.status, { "content-type": reply.headers.get("content-type") }).end(await reply.text());
});
await once(proxy.listen(0, "127.0.0.1"), "listening");
const own = await open(`http://127.0.0.1:${proxy.address().port}/rig1`, 360, "light");
await bannerSays(own, "A crash could lose a block");
node.order("allow one block");
await own.getByText("The state folder lacks").waitFor();
await own.locator("#blocks").getByText("accepted", { exact: true }).waitFor();
await capture(own, "unwritable-folder", /^Degraded$/);
await desktop.locator("#blocks .entry", { hasText: "on main" }).getByText("and 64.0388 coins for composing").first().waitFor();
await desktop.getByText("on regtest, a test chain").waitFor();
await desktop.locator("#blocks").getByText("63.9612 coins", { exact: true }).first().waitFor();
await farmShows("blocks", "Degraded", "shed: a crash could lose a block");

// A rig dies, and then the relay. The page says so, and after the restart still misses the rig.
reports.delete("rig42");
await sleep(2000);
relay.child.kill("SIGSTOP");
await farmShows("no-answer", "No answer", "The figures below are from");
assert.equal(await desktop.locator("#tiles").evaluate((it) => getComputedStyle(it.firstChild).opacity), "1");
await bannerSays(own, /no reply .*its last puzzle is mined/);
await capture(own, "relay-hangs", /^Degraded$/);
await own.close();
proxy.closeAllConnections();
relay.child.kill("SIGKILL");
await once(relay.child, "exit");
real.child.kill("SIGKILL");
node.order("end the block");
relay = await startRelay(node, new URL(relay.relay).host, new URL(relay.dashboard).host);
await farmShows("restarted", "Degraded", "Rig rig42 is missing", "no puzzle");

node.order("change the rules");
node.order("compose");
await farmShows("changed-rules", "Degraded", "rules may have changed");

// A rig that has been mining is locked out by a new token.
writeFileSync(`${folder}/token`, "old");
const locked = await start(testNode, ["relay", "--node", testNode.place, "--listen", "127.0.0.1:0", "--token", `@${folder}/token`]);
const outsider = await startRig(testNode, locked.relay, "--token", "old", "--timer", "grace=0");
const outsidersPage = await open(outsider.dashboard, 1000, "dark");
await capture(outsidersPage, "rig", /^Well$/);
writeFileSync(`${folder}/token`, "new");
await bannerSays(outsidersPage, "the token is wrong");
await capture(outsidersPage, "wrong-token", /^Not earning$/);

await close();
process.exit();
