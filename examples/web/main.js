// Tests and times each kernel, then lets the visitor hash with the fastest.

const BENCHMARK_SECONDS = 2;
const MANY_PROOFS = 64;

/** @type {(selector: string) => HTMLElement} */
const find = (selector) => document.querySelector(selector);

/** @type {(state: "running" | "passed" | "failed", text: string) => void} */
function say(state, text) {
  find("#status").dataset.state = state;
  find("#status").textContent = text;
  find("#after-failure").hidden = state !== "failed";
}

/** @returns {Promise<string>} the adapter's name */
async function findAdapter() {
  if (!isSecureContext) throw new Error("WebGPU works only on a page served over HTTPS or from localhost.");
  if (!navigator.gpu) throw new Error("This browser has no WebGPU. Try a current Chrome, Edge, Firefox or Safari.");
  const adapter = await navigator.gpu.requestAdapter();
  if (!adapter) throw new Error("This browser offers no WebGPU adapter. Turn on its hardware acceleration.");
  const { vendor, architecture, description, isFallbackAdapter } = adapter.info;
  const name = description || `${vendor} ${architecture}`.trim() || "unnamed";
  return isFallbackAdapter ? `${name} (software, so these are the CPU's rates)` : name;
}

/** @param {import("./pkg/tip5_gpu_web.js").Kernel} kernel */
function offerHashing(kernel) {
  find("form").hidden = false;
  // A result is shown only while the field still holds the line that it came from.
  find("#elements").oninput = () => (find("output").textContent = "");
  find("form").onsubmit = async (event) => {
    event.preventDefault();
    const line = find("#elements").value;
    find("output").textContent = "";
    const result = await kernel.hash(line).catch((error) => `Not hashed: ${error.message}`);
    if (find("#elements").value === line) find("output").textContent = result;
  };
}

async function main() {
  find("#adapter").textContent = await findAdapter();
  const { default: load, kernels, Kernel } = await import("./pkg/tip5_gpu_web.js");
  await load();
  const names = await kernels();
  if (names.length === 0) throw new Error("This WebGPU adapter's limits are too low for any kernel.");
  find("#results").hidden = false;

  const passed = [];
  for (const name of names) {
    say("running", `Compiling, testing and timing kernel ${name}…`);
    const row = find("tbody").insertRow();
    const [label, verdict, speed, composerSpeed] = [0, 1, 2, 3].map(() => row.insertCell());
    label.textContent = name;
    try {
      const kernel = await Kernel.open(name);
      const rate = await kernel.benchmark(1, BENCHMARK_SECONDS);
      const composerRate = await kernel.benchmark(MANY_PROOFS, BENCHMARK_SECONDS);
      verdict.textContent = "passed";
      speed.textContent = Math.round(rate).toLocaleString("en");
      composerSpeed.textContent = Math.round(composerRate).toLocaleString("en");
      passed.push({ kernel, rate });
    } catch (error) {
      verdict.textContent = `FAILED: ${error.message}`;
    }
  }
  if (passed.length > 0) offerHashing(passed.sort((a, b) => b.rate - a.rate)[0].kernel);
  const state = passed.length === names.length ? "passed" : "failed";
  say(state, `${passed.length} of ${names.length} kernels passed the self-test.`);
}

main().catch((error) => say("failed", error.message));
