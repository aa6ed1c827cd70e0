// The half of scripts/check-dashboard that runs in Node, beside a node on loopback.
//
// usage: node dashboard.mjs CHROMIUM PROGRAM FOLDER
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { MARKUP, killAll, launch, sleep, startBrowser } from "./browsing.mjs";

const [executablePath, program, folder] = process.argv.slice(2);
const [RELAY, RIG] = ["http://127.0.0.1:9789/", "http://127.0.0.1:9788/"];
const { open, capture, close } = await startBrowser(executablePath, folder, 900_000);

/** @type {(...words: string[]) => import("node:child_process").ChildProcess} */
const start = (...words) => launch(program, [...words, "--state-dir", `${folder}/state`], { stdio: "ignore" });

/** @type {(name: string, intensity: number, ...more: string[]) => import("node:child_process").ChildProcess} */
const rig = (name, intensity, ...more) =>
  start("mine", "-d", "cpu", "--node", "http://127.0.0.1:9790", "--worker", name, "--intensity", `${intensity}`, ...more);

const relay = start("relay", "--listen", "127.0.0.1:9790", "--api", "9789");
rig("garage", 20, "--api", "9788");
rig("office", 10);
const third = rig("attic", 5);
await sleep(2000);
const [desktop, phone, own] = [await open(RELAY, 1000, "light"), await open(RELAY, 360, "dark"), await open(RIG, 1000, "dark")];

// Nothing below reloads a page, so each wait also shows that it updates itself. By block 90, the
// difficulty has risen until a tip lasts long enough for shares.
await desktop.getByText(/^Block 9\d on/).first().waitFor();
assert.equal(await desktop.locator("#rigs .entry").count(), 3);
await capture(desktop, "relay", /^Well$/);
await capture(own, "rig", /^Well$/);

third.kill("SIGKILL");
rig(MARKUP, 5);
await phone.locator("#rigs .entry", { hasText: "attic" }).getByText("missing").waitFor();
await phone.getByText(MARKUP).first().waitFor();
assert.equal(await phone.locator("img").count(), 0);
await capture(phone, "phone", /^Degraded$/);

relay.kill("SIGKILL");
await capture(desktop, "lost", /No answer/);
await capture(own, "rig-without-relay", /Not earning/);

// An open relay's page: locked by a token, for a newcomer, and for a member who pastes their address.
const OPEN = "http://127.0.0.1:9791/";
const ADDRESS_FILE = "tests/data/neptune/testnet-mock-address.txt";
killAll();
start("relay", "--open", "--listen", "127.0.0.1:9791", "--token", "s3cret", "--api", "9787");
for (const more of [["--worker", MARKUP, "--address", `@${ADDRESS_FILE}`], ["--worker", "operators-own"]]) {
  start("mine", "-d", "cpu", "--node", OPEN, "--token", "s3cret", "--intensity", "20", ...more);
}
await sleep(2000);
const member = await open(OPEN, 360, "light");
await member.getByLabel("The token").fill("s3cret");
await member.getByText("Go on").click();
await capture(member, "newcomer", /An open relay/);
await member.getByLabel("paste your address").fill(readFileSync(ADDRESS_FILE, "utf8"));
await member.getByText("Show", { exact: true }).click();
await member.locator("#blocks").getByText("accepted").first().waitFor();
await member.locator("#rigs").getByText(MARKUP).waitFor();
await capture(member, "member", /1 of 1 rig mining/);
assert.equal(await member.locator("img").count(), 0);
assert.doesNotMatch(await member.innerText("#member"), /operators-own|127\.0\.0\.1/);
const operator = await open("http://127.0.0.1:9787/", 1000, "dark");
await operator.locator("#addresses .entry").nth(1).waitFor();
await capture(operator, "operator", /^Well$/);
await close();
process.exit();
