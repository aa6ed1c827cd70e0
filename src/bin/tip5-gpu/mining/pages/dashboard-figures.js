// The dashboard's blocks, tiles and chart.

/** The newest blocks are in sight, and the others behind a fold. */
const BLOCKS_IN_SIGHT = 3;

/** @type {(block: any) => HTMLElement} */
function blockEntry(block) {
  const composing = block.composer_reward !== null && `and ${coins(block.composer_reward)} for composing`;
  const title = make("b", "", `Block ${whole(block.height)}`, span("dim", ` on\u00a0${block.network}`));
  return keyed(block.hash, make("div", "entry",
    make("div", "row", title, span(toneOf(block.fate), block.fate), span("", coins(block.reward)), span("", composing)),
    facts(new Date(block.time).toLocaleString(), block.rig && `by ${block.rig}`, block.address && `to ${block.address}`, block.reason)));
}

/** @type {(network: string, totals: any, isOpen: boolean) => HTMLElement} */
function earnings(network, totals, isOpen) {
  const guessing = isOpen ? "paid to finders" : "for guessing";
  const sum = make("b", "", coins(totals.guessed + totals.composed));
  const firstRelease = Object.values(totals.releases)[0];
  return keyed(network, make("div", "",
    make("p", "", sum, ` from ${counted(totals.blocks, "accepted block")} on ${network}${network === "main" ? "" : ", a test chain"}`),
    facts(
      (totals.composed > 0 || isOpen) && `${coins(totals.guessed)} ${guessing}`,
      totals.composed > 0 && `${coins(totals.composed)} for composing`,
      firstRelease && `${coins(totals.locked)} locked, the first until ${firstRelease.until}`)));
}

/** @type {(status: any, history: any) => void} */
function showBlocks(status, { blocks, block_count: count, totals }) {
  // The network that is being mined comes first.
  const networks = Object.keys(totals).sort((a, b) => (b === status.network) - (a === status.network));
  const entries = blocks.map(blockEntry);
  const folded = entries.slice(BLOCKS_IN_SIGHT);
  const isStoreFailing = status.verdict?.reasons.some((reason) => reason.kind === "store_failing");
  const unsaved = blocks.filter((block) => !block.is_saved).length;
  const rest = count > blocks.length && note(`The command “tip5-gpu blocks” lists all ${whole(count)}.`);
  update(byId("blocks"),
    count === 0 && note("None yet. One card may go days between blocks."),
    ...networks.map((network) => earnings(network, totals[network], Boolean(status.addresses))),
    isStoreFailing && unsaved > 0 && make("p", "warn", `The state folder lacks ${counted(unsaved, "block")}, which a restart would drop from this list.`),
    ...entries.slice(0, BLOCKS_IN_SIGHT),
    folded.length > 0 && make("details", "", make("summary", "dim", counted(count - BLOCKS_IN_SIGHT, "earlier block")), ...folded, rest));
}

/** @type {(name: string, value: string, ...notes: unknown[]) => HTMLElement} */
function tile(name, value, ...notes) {
  const lines = notes.filter(Boolean).map((text) => note(text));
  return keyed(name, make("div", "tile live", span("dim", name), make("b", "", value), ...lines));
}

/** @type {(status: any) => HTMLElement} */
function rateTile({ rigs, reported_rate: reported, measured_rate: measured, rates, shares }) {
  if (rigs) {
    return tile("Rate", si(reported), "guesses in the last minute, as the rigs report them",
      `${si(measured)} over ten minutes, as proved by shares: near misses that the relay checks`);
  }
  return tile("Rate", si(rates.last_60s), "guesses in the last minute",
    `${counted(shares.found, "share")}: near misses, which pay nothing but show that the cards work`,
    shares.refused > 0 && `${whole(shares.refused)} refused by the relay, most often for coming late`);
}

/** @type {(status: any) => HTMLElement} */
function outlookTile({ expected_block_seconds: seconds, expected_coins_per_day: daily, long_rate: rate }) {
  if (!seconds) return tile("A block every", "–", "known once there has been work");
  const income = daily ? `, or ${threeDigits(daily)} coins a day` : "";
  return tile("A block every", duration(seconds), `on average${income}`,
    `at ${si(rate)}, the mean of up to six hours, pauses included`);
}

/** @type {(status: any) => HTMLElement} */
function luckTile({ luck, counted_blocks: found, expected_blocks: expected, counted_since: since, shares, work }) {
  if (luck === null) return tile("Luck", "–", "blocks found, against blocks expected");
  const goal = work ? `; a block needs ${si(work.difficulty, "")}` : "";
  return tile("Luck", `${whole(100 * luck)}%`,
    `${counted(found, "block")} found where ${threeDigits(expected)} were expected, since ${new Date(since).toLocaleDateString()}`,
    shares?.best > 0 && `the nearest guess met difficulty ${si(shares.best, "")}${goal}`);
}

/** @type {(status: any) => HTMLElement} */
function proposalTile({ work, composition }) {
  if (!work) return tile("Proposal", "None", "after each block, a composer must first prove the next");
  if (!composition) return tile("Proposal", "The demo's", "a recorded puzzle, which pays nothing");
  const composer = { ours: "Our node's", other: "Someone else's" }[composition.composer];
  const ownPart = composition.composer_reward === null ? "" : `, and our node at least ${coins(composition.composer_reward)}`;
  return tile("Proposal", composer ?? `Block ${whole(work.height)}`,
    `pays its finder ${coins(work.reward)}${ownPart}`,
    composition.seconds !== null && `composed in ${duration(composition.seconds)}`,
    !composer && "its composer is known only beside the prover's service");
}

/** @type {(status: any) => HTMLElement} */
function proofsTile({ proofs: { in_use: count, lack } }) {
  // A guess takes one permutation for its proof, and shares seven with the other proofs' guesses.
  const gain = 8 / (1 + 7 / count);
  return tile("Proofs in hand", count ? whole(count) : "–",
    count > 1 ? `of this block, which make a guess ${threeDigits(gain)} times cheaper` : "more proofs of a block make guesses cheaper",
    lack && `no further ones, as ${lack}`);
}

/** @type {(status: any) => HTMLElement} */
function uptimeTile({ rigs, devices, uptime_seconds: uptime }) {
  const cards = devices ?? rigs.filter((rig) => rig.state !== "silent").flatMap((rig) => rig.cards);
  const watts = cards.reduce((sum, card) => sum + (card.watts ?? 0), 0);
  return tile("Running for", duration(uptime), "since this program started",
    watts > 0 && `${whole(watts)} W on the cards that report their power`);
}

/** @type {(status: any) => void} */
function showTiles(status) {
  const tiles = [rateTile, outlookTile, luckTile, proposalTile, proofsTile, uptimeTile];
  update(byId("tiles"), ...tiles.map((makeTile) => makeTile(status)));
}

/**
 * The path of one line, in a chart of 1,000 by 100. It breaks where the program was not running.
 * @type {(points: any[], field: string, top: number) => string}
 */
function chartLine(points, field, top) {
  const start = points[0].time;
  const length = points.at(-1).time - start;
  const step = (point, index) => {
    const follows = index > 0 && point.time - points[index - 1].time <= 2 * point.seconds + 10;
    const place = `${(1000 * (point.time - start)) / length},${100 - (100 * point[field]) / top}`;
    return follows ? `L${place}` : `M${place}h0`;
  };
  return points.some((point) => point[field] === null) ? "" : points.map(step).join("");
}

/** @type {(points: any[]) => void} */
function showChart(points) {
  const length = points.length > 1 ? points.at(-1).time - points[0].time : 0;
  if (length === 0) return update(byId("peak"), "The chart starts in a few seconds, and grows to 24 hours.");
  const top = 1.1 * Math.max(1, ...points.flatMap((point) => [point.rate, point.measured_rate ?? 0]));
  const measured = chartLine(points, "measured_rate", top);
  byId("rate").setAttribute("d", chartLine(points, "rate", top));
  byId("measured").setAttribute("d", measured);
  update(byId("legend"), measured && "as reported; dashed, as proved by shares");
  update(byId("peak"), `The top is ${si(top)}, and the bottom is zero.`);
  update(byId("axis"), span("", `${duration(length)} ago`), span("", "now"));
}
