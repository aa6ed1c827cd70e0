// The half of scripts/check-dashboard that runs in Node, beside a node on loopback.
//
// usage: node dashboard.mjs CHROMIUM PROGRAM FOLDER
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const { chromium } = createRequire(import.meta.url)("playwright-core");
const [executablePath, program, folder] = process.argv.slice(2);
const [RELAY, RIG] = ["http://127.0.0.1:9789/", "http://127.0.0.1:9788/"];
const MARKUP = "<img src=x onerror=alert(1)>";

/** @type {import("node:child_process").ChildProcess[]} */
const children = [];
process.on("exit", () => children.forEach((child) => child.kill("SIGKILL")));

/** @type {(...words: string[]) => import("node:child_process").ChildProcess} */
function start(...words) {
  children.push(spawn(program, [...words, "--state-dir", `${folder}/state`], { stdio: "ignore" }));
  return children.at(-1);
}

/** @type {(name: string, intensity: number, ...more: string[]) => import("node:child_process").ChildProcess} */
const rig = (name, intensity, ...more) =>
  start("mine", "-d", "cpu", "--node", "http://127.0.0.1:9790", "--worker", name, "--intensity", `${intensity}`, ...more);

const browser = await chromium.launch({ executablePath });

/** @type {(url: string, width: number, colorScheme: "light" | "dark") => Promise<import("playwright-core").Page>} */
async function open(url, width, colorScheme) {
  const page = await browser.newPage({ viewport: { width, height: 780 }, colorScheme });
  page.setDefaultTimeout(900_000);
  page.on("pageerror", (error) => assert.fail(error));
  page.on("dialog", () => assert.fail("a rig's name ran as code"));
  page.on("request", (request) => assert.ok(request.url().startsWith(url), request.url()));
  await page.goto(url);
  return page;
}

/** @type {(page: import("playwright-core").Page, name: string, verdict: RegExp) => Promise<void>} */
async function capture(page, name, verdict) {
  await page.locator("h1", { hasText: verdict }).waitFor();
  await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
  console.log(`${name}: ${await page.innerText("h1")}`);
}

const relay = start("relay", "--listen", "127.0.0.1:9790", "--api", "9789");
rig("garage", 20, "--api", "9788");
rig("office", 10);
const third = rig("attic", 5);
await new Promise((resolve) => setTimeout(resolve, 2000));
const [desktop, phone, own] = [await open(RELAY, 1000, "light"), await open(RELAY, 360, "dark"), await open(RIG, 1000, "dark")];

// Nothing below reloads a page, so each wait also shows that it updates itself. By block 90, the
// difficulty has risen until a tip lasts long enough for shares.
await desktop.getByText(/^Block 9\d$/).first().waitFor();
assert.equal(await desktop.locator("#rigs .entry").count(), 3);
await capture(desktop, "relay", /^Earning$/);
await desktop.screenshot({ path: `${folder}/dashboard.png` });
await capture(own, "rig", /^(Earning|Waiting)$/);

third.kill("SIGKILL");
rig(MARKUP, 5);
await phone.locator("#rigs .entry", { hasText: "attic" }).getByText("silent").waitFor();
await phone.getByText(MARKUP).first().waitFor();
assert.equal(await phone.locator("img").count(), 0);
await capture(phone, "phone", /with 1 down|Waiting/);

relay.kill("SIGKILL");
await capture(desktop, "lost", /No answer/);
await capture(own, "rig-without-relay", /Not earning/);

// An open relay's page: locked by a token, for a newcomer, and for a member who pastes their address.
const OPEN = "http://127.0.0.1:9791/";
const ADDRESS_FILE = "tests/data/neptune/testnet-mock-address.txt";
children.forEach((child) => child.kill("SIGKILL"));
start("relay", "--open", "--listen", "127.0.0.1:9791", "--token", "s3cret", "--api", "9787");
for (const more of [["--worker", MARKUP, "--address", `@${ADDRESS_FILE}`], ["--worker", "operators-own"]]) {
  start("mine", "-d", "cpu", "--node", OPEN, "--token", "s3cret", "--intensity", "20", ...more);
}
await new Promise((resolve) => setTimeout(resolve, 2000));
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
await capture(operator, "operator", /^Earning$/);
await browser.close();
process.exit();
