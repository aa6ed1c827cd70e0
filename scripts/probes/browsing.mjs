// What the checks of the web pages share: programs that end with the check, and a watched browser.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createRequire } from "node:module";

const { chromium } = createRequire(import.meta.url)("playwright-core");

/** A rig's name that would run as code, if a page took it for HTML. */
export const MARKUP = "<img src=x onerror=alert(1)>";

/** @type {import("node:child_process").ChildProcess[]} */
const children = [];

/** @type {() => void} */
export const killAll = () => children.forEach((child) => child.kill("SIGKILL"));
process.on("exit", killAll);

/** @type {(program: string, words: string[], options: object) => import("node:child_process").ChildProcess} */
export function launch(program, words, options) {
  children.push(spawn(program, words, options));
  return children.at(-1);
}

/** @type {(milliseconds: number) => Promise<void>} */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Starts Chromium. Screenshots go into the folder, and each wait fails after the patience.
 * @type {(executablePath: string, folder: string, patienceMs: number) => Promise<any>}
 */
export async function startBrowser(executablePath, folder, patienceMs) {
  const browser = await chromium.launch({ executablePath });

  /** @type {(url: string, width: number, colorScheme: "light" | "dark") => Promise<import("playwright-core").Page>} */
  async function open(url, width, colorScheme) {
    const page = await browser.newPage({ viewport: { width, height: 780 }, colorScheme });
    page.setDefaultTimeout(patienceMs);
    page.on("pageerror", (error) => assert.fail(error));
    page.on("dialog", () => assert.fail("a rig's name ran as code"));
    page.on("request", (request) => assert.ok(request.url().startsWith(url), request.url()));
    await page.goto(url);
    return page;
  }

  /**
   * Waits for a headline, and saves the page's first three screens.
   * @type {(page: import("playwright-core").Page, name: string, headline: RegExp) => Promise<void>}
   */
  async function capture(page, name, headline) {
    await page.locator("h1", { hasText: headline }).waitFor();
    const { width, height } = page.viewportSize();
    await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true, clip: { x: 0, y: 0, width, height: 3 * height } });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
    console.log(`${name}: ${await page.title()}`);
  }

  return { open, capture, close: () => browser.close() };
}
