// Drives examples/web in headless Chromium. The half of scripts/check-browser that runs in Node.
//
// usage: node browser.mjs CHROMIUM SITE VECTORS
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";

const { chromium } = createRequire(import.meta.url)("playwright-core");
const [executablePath, site, vectorsFile] = process.argv.slice(2);
const vectors = readFileSync(vectorsFile, "utf8");
const SOFTWARE_GPU = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"];

/**
 * Loads the page, waits for its verdict, runs the check, and saves a screenshot.
 * @param {string} name
 * @param {{flags?: string[], before?: () => void}} setting
 * @param {(page: import("playwright-core").Page, status: string) => Promise<void>} check
 */
async function visit(name, { flags = [], before = () => {} }, check) {
  const browser = await chromium.launch({ executablePath, args: flags });
  try {
    const page = await browser.newPage({ viewport: { width: 760, height: 900 } });
    page.setDefaultTimeout(600_000);
    const complaints = [];
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("console", (line) => line.type() === "error" && complaints.push(line.text()));
    // Requests are answered from the folder, and never reach a socket.
    await page.route("**", (route) => route.fulfill({ path: site + new URL(route.request().url()).pathname }));
    await page.addInitScript(before);
    await page.goto("http://127.0.0.1/index.html");
    const status = await page.textContent("#status:is([data-state=passed], [data-state=failed])");
    console.log(`${name}: ${status}`);
    await check(page, status).finally(() => page.screenshot({ path: `${site}/${name}.png` }));
    assert.deepEqual(complaints, []);
  } finally {
    await browser.close();
  }
}

await visit("webgpu", { flags: SOFTWARE_GPU }, async (page, status) => {
  console.log(await page.innerText("#results"));
  assert.match(status, /^([1-9]\d*) of \1 kernels passed/);
  for (const rate of await page.locator("td:nth-child(n + 3)").allTextContents()) assert.match(rate, /^[1-9][\d,]*$/);

  /** @type {(elements: string) => Promise<string>} */
  const hash = async (elements) => {
    await page.fill("#elements", elements);
    await page.click("button");
    return page.textContent("output:not(:empty)");
  };
  assert.match(await hash("1, 18446744069414584321"), /18446744069414584321/);
  assert.match(await hash("1,,3"), /empty cell before field 2/);
  assert.match(await hash(" "), /type some elements/);
  assert.equal(await hash("[1; 2; 3]"), await hash("1 2 3"));
  await page.fill("#elements", "4");
  assert.equal(await page.textContent("output"), "");
  assert.ok(await page.isHidden("#after-failure"));
  // Elements do not fit JavaScript's numbers, so they are read as strings.
  const known = JSON.parse(vectors.replace(/"[^"]*"|(\d+)/g, (text, digits) => (digits ? `"${text}"` : text))).hash_varlen;
  for (const { input, digest } of known) assert.equal(await hash(`[${input.join(", ")}]`), digest);
  console.log(`${known.length} digests match the vectors`);

  const shaders = readdirSync(`${site}/shaders`);
  for (const file of shaders) {
    const errors = await page.evaluate(async (code) => {
      const device = await (await navigator.gpu.requestAdapter()).requestDevice();
      const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
      return messages.map(({ lineNum, message }) => `line ${lineNum}: ${message}`);
    }, readFileSync(`${site}/shaders/${file}`, "utf8"));
    assert.deepEqual(errors, [], `${file}: ${errors}`);
  }
  console.log(`Chromium's compiler accepts all ${shaders.length} shaders with no warning`);
});

await visit("no-adapter", { flags: ["--disable-gpu"] }, async (page, status) => {
  assert.match(status, /no WebGPU adapter/);
  assert.ok(await page.isVisible("#after-failure"));
});
await visit("no-webgpu", { before: () => delete Navigator.prototype.gpu }, async (_, status) =>
  assert.match(status, /has no WebGPU/),
);
