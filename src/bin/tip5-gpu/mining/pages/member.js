// An open relay's page, for newcomers and for members.

const REFRESH_MS = 5000;
const MAX_ADDRESSES = 16;
const RELAY = location.origin + location.pathname.replace(/\/$/, "");

/** @type {(title: string, state: ?string, details: unknown[]) => HTMLElement} */
const entry = (title, state, details) => make("div", "entry", make("b", "", title), span(toneOf(state), state), facts(...details));

/** @type {(id: string, entries: HTMLElement[], ifNone: string) => void} */
const fill = (id, entries, ifNone) => update(byId(id), ...entries, entries.length === 0 && note(ifNone));

/** @type {(tone: string, headline: string, detail: string) => void} */
function announce(tone, headline, detail) {
  byId("headline").className = tone;
  update(byId("headline"), headline);
  update(byId("detail"), detail);
  document.title = `${headline} · tip5-gpu`;
}

/** @type {(method: string, parameter: unknown) => Promise<any>} */
async function call(method, parameter) {
  const token = byId("token").value.trim();
  const response = await fetch(location.pathname, {
    method: "POST",
    headers: token ? { authorization: `Bearer ${token}` } : {},
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: [parameter] }),
    signal: AbortSignal.timeout(4000),
  });
  byId("unlock").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(token ? "that token is wrong" : "this relay needs a token");
  if (!response.ok) throw new Error(`the relay answers ${response.status}`);
  const { result, error } = await response.json();
  if (error) throw new Error(error.message);
  return result;
}

/** @type {(page: any) => void} */
function showMember({ addresses, rigs, blocks }) {
  const addressEntry = (it) => entry(it.address, null, [
    counted(it.shares, "share"), counted(it.accepted_blocks, "accepted block"), `${coins(it.earned)} earned`,
  ]);
  const rigEntry = (it) => entry(it.name, it.state, [
    it.state !== "silent" && it.trouble,
    `${si(it.measured_rate)} as proved by its shares`,
    it.state !== "silent" && `${si(it.reported_rate)} by its own word`,
    it.state !== "silent" && `${it.mining_cards} of ${counted(it.cards, "card")} mining`,
    counted(it.shares, "share"),
    it.refused_shares && `${whole(it.refused_shares)} refused, most often for coming late`,
    `heard ${duration(it.last_contact_seconds)} ago`,
  ]);
  const blockEntry = (it) => entry(`Block ${whole(it.height)}`, it.fate ?? "pending", [
    coins(it.reward), new Date(it.time).toLocaleString(), it.rig, it.hash,
  ]);
  fill("addresses", addresses.map(addressEntry), "No rig has given this relay that address.");
  fill("rigs", rigs.map(rigEntry), "None is in touch.");
  fill("blocks", blocks.map(blockEntry), "None yet. One card may go days between blocks.");
}

/** @type {(page: any, isMember: boolean) => void} */
function showHeadline({ network, work, waiting, rigs }, isMember) {
  const offer = work
    ? `Block ${whole(work.height)} on ${network} pays its finder ${coins(work.reward)}, and is mined with ${counted(work.proofs_in_use, "proof")}.`
    : `There is no work just now, as ${waiting}.`;
  const mining = rigs.filter((it) => it.state === "mining").length;
  if (!isMember) announce("", "An open relay for Neptune Cash", offer);
  else if (!work) announce("warn", "Waiting", offer);
  else if (!mining) announce("bad", "No rig of yours is mining", offer);
  else announce(mining < rigs.length ? "warn" : "good", `${mining} of ${counted(rigs.length, "rig")} mining`, offer);
}

async function refresh() {
  // The keys are in the URL's fragment, which a browser sends to no server and no log.
  const fragment = location.hash;
  const keys = fragment.slice(1).split(",").filter(Boolean);
  try {
    const page = await call("relay_getMembers", keys);
    if (fragment !== location.hash) return;
    showHeadline(page, keys.length > 0);
    showMember(page);
    const tokenFlag = byId("token").value ? " --token @token.txt" : "";
    update(byId("command"), `tip5-gpu mine --node ${RELAY} --address @mine.txt${tokenFlag}`);
    byId("member").hidden = keys.length === 0;
    byId("welcome").hidden = keys.length > 0;
    document.body.className = "";
  } catch (error) {
    announce("bad", "No figures", `They cannot be had, as ${error.message}.`);
    document.body.className = "lost";
  }
}

async function lookUp() {
  const text = byId("address").value.toLowerCase().replace(/#.*/g, "").replace(/[\s,;"]/g, "");
  // Whoever gets a symmetric key can spend its coins, so only the right kind leaves this page.
  if (!text.startsWith("nolga") || text.includes("nsymk")) throw new Error("a generation address starts with nolga");
  const keys = [];
  for (const address of text.split(/(?=nolga)/).slice(0, MAX_ADDRESSES)) {
    keys.push((await call("relay_join", address)).key);
  }
  location.hash = keys.join(",");
}

byId("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  byId("problem").textContent = "";
  lookUp().catch((error) => (byId("problem").textContent = error.message));
});
byId("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  refresh();
});
addEventListener("hashchange", refresh);
setInterval(refresh, REFRESH_MS);
refresh();
