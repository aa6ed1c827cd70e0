// The dashboard's banner, and the loop that keeps the page up to date.

const REFRESH_MS = 2000;
const PATIENCE_MS = 4000;
/** The banner shows this many reasons, so that the blocks stay within reach on a phone. */
const REASONS_IN_SIGHT = 5;
const LEVELS = {
  well: { tone: "good", headline: "Well" },
  degraded: { tone: "warn", headline: "Degraded" },
  not_earning: { tone: "bad", headline: "Not earning" },
};
/** Behind a proxy the page may be at `/rig1`, with no slash. Its routes are still under that path. */
const BASE = location.origin + location.pathname.replace(/\/?$/, "/");

/** The last status that came, and when. */
let latest = null;

/** @type {(tone: string, headline: string, activity: string, reasons: unknown[]) => void} */
function showBanner(tone, headline, activity, reasons) {
  byId("verdict").className = tone;
  update(byId("headline"), headline);
  update(byId("activity"), activity);
  update(byId("reasons"), ...reasons);
  document.title = `${headline} · ${latest?.status.name ?? "tip5-gpu"}`;
}

/**
 * A reason about one of a relay's rigs leads to that rig.
 * @type {(reason: any) => HTMLElement}
 */
function reasonItem({ kind, subject, text }) {
  if (!(kind in RIG_FAULTS && subject)) return make("li", "", capitalised(text));
  return make("li", "", keyed(subject, make("button", "", capitalised(text))));
}

/** @type {(verdict: any) => void} */
function showVerdict(verdict) {
  if (!verdict) return showBanner("", "Starting", "Looking for the node, and for the cards or rigs.", []);
  const { tone, headline } = LEVELS[verdict.level];
  const items = verdict.reasons.map(reasonItem);
  const folded = items.splice(REASONS_IN_SIGHT);
  if (folded.length > 0) {
    const fold = make("details", "", make("summary", "", `${whole(folded.length)} more`), make("ul", "", ...folded.slice(0, MAX_LISTED)));
    items.push(keyed("fold", make("li", "fold", fold)));
  }
  showBanner(tone, headline, `${capitalised(verdict.activity)}.`, items);
}

/** @type {(status: any, history: any) => void} */
function show(status, history) {
  byId("figures").hidden = false;
  byId("filter").hidden = !status.rigs;
  showVerdict(status.verdict);
  showBlocks(status, history);
  showTiles(status);
  showChart(history.rates);
  if (status.rigs) showRigs(status);
  else showOwnCards(status);
  showAddresses(status.addresses);
}

/** @type {(route: string) => Promise<any>} */
async function ask(route) {
  const response = await fetch(BASE + route, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

async function refresh() {
  const replies = await Promise.all([ask("status"), ask("history")]).catch(() => null);
  setTimeout(refresh, REFRESH_MS);
  document.body.className = replies ? "" : "lost";
  if (replies) {
    const [status, history] = replies;
    latest = { status, time: new Date() };
    return show(status, history);
  }
  const age = latest ? ` The figures below are from ${latest.time.toLocaleString()}.` : "";
  showBanner("bad", "No answer", `The program has stopped answering, or cannot be reached.${age}`, []);
}

byId("filter").addEventListener("input", () => showRigs(latest.status));
// A rig's details are built only while it is open. This event does not bubble, so it is captured.
byId("rigs").addEventListener("toggle", () => showRigs(latest.status), true);
byId("reasons").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  byId("filter").value = "";
  showRigs(latest.status);
  const entry = [...byId("rigs").children].find((it) => it.dataset.key === `1 ${target.dataset.key}`);
  if (!entry) return;
  entry.open = true;
  entry.scrollIntoView();
});
refresh();
