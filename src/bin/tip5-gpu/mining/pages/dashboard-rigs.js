// The dashboard's rigs with their cards, and an open relay's addresses.

/** A longer list would be slow on a phone. The filter finds the rest. */
const MAX_LISTED = 500;
/** What a rig's line says for each kind of reason that is about a rig. */
const RIG_FAULTS = {
  rig_missing: "missing", cards_failed: "failed cards", cards_paused: "paused cards",
  rig_trouble: "trouble", rig_slow: "slow",
};
const naturalOrder = new Intl.Collator("en", { numeric: true });

/** @type {(card: any, place: number) => HTMLElement} */
function cardRow(card, place) {
  const { celsius, watts, rate } = card;
  return make("div", "row card",
    make("span", "", make("b", "", `${card.label ?? `#${place}`} `), card.name || "not opened yet"),
    span(toneOf(card.state), card.is_too_hot ? "paused by heat" : card.state),
    span("", si(rate)),
    span("", celsius !== null && `${whole(celsius)} °C`),
    span("", watts && `${whole(watts)} W`),
    span("dim", watts && rate && `${si(rate / watts, "")} guesses a joule`));
}

/** @type {(refused: {stale: number, duplicate: number, invalid: number}) => unknown} */
function refusals({ stale, duplicate, invalid }) {
  const parts = [
    stale && `${whole(stale)} came after their block had passed, which is normal`,
    duplicate && `${whole(duplicate)} came twice`,
    invalid && `${whole(invalid)} did not meet their target`,
  ].filter(Boolean);
  return parts.length > 0 && note(`Refused shares: ${parts.join("; ")}.`);
}

/** @type {(rig: any, reasons: any[]) => HTMLElement} */
function rigDetails(rig, reasons) {
  const isSilent = rig.state === "silent";
  return make("div", "",
    ...reasons.map((reason) => make("p", "warn", capitalised(reason.text))),
    rig.is_guest && !isSilent && rig.trouble && make("p", "warn", capitalised(rig.trouble)),
    facts(
      rig.address && `from ${rig.address}`,
      rig.pays && `pays ${rig.pays}`,
      rig.version ? `version ${rig.version}` : "a release that does not tell its version",
      `heard ${duration(rig.last_contact_seconds)} ago`),
    note(`${counted(rig.shares, "share")}. Those of the last ten minutes prove ${si(rig.measured_rate)}.`),
    refusals(rig.refused_shares),
    isSilent && !rig.is_guest && note("If it is gone for good, run “tip5-gpu forget” with its name. It is forgotten after 7 days in any case."),
    isSilent && rig.cards.length > 0 && note("Its cards, as last reported:"),
    ...rig.cards.map(cardRow));
}

/** @type {(entry: {rig: any, reasons: any[], key: string}, openKeys: Set<string>) => HTMLElement} */
function rigEntry({ rig, reasons, key }, openKeys) {
  const isSilent = rig.state === "silent";
  const fault = RIG_FAULTS[reasons[0]?.kind];
  // Waiting is no fault of a rig. The banner says so if it is one of the farm.
  const calmTone = rig.state === "waiting" ? "" : toneOf(rig.state);
  const summary = make("summary", "",
    make("b", "", rig.name, rig.is_guest && span("dim", " guest")),
    make("span", fault && !isSilent ? "warn" : calmTone, fault ?? rig.state),
    make("span", "", isSilent ? "–" : si(rig.reported_rate ?? rig.measured_rate)),
    make("span", "dim", rig.version ?? "older"));
  return keyed(key, make("details", "entry rig", summary, openKeys.has(key) && rigDetails(rig, reasons)));
}

/**
 * Each rig with its reasons, and a key that tells it from another of its name.
 * @type {(status: any) => {rig: any, reasons: any[], key: string}[]}
 */
function rigsWithReasons({ rigs, verdict }) {
  const reasonsByName = new Map();
  for (const reason of verdict?.reasons.filter((it) => it.kind in RIG_FAULTS) ?? []) {
    reasonsByName.set(reason.subject, [...(reasonsByName.get(reason.subject) ?? []), reason]);
  }
  const counts = new Map();
  return rigs.map((rig) => {
    counts.set(rig.name, (counts.get(rig.name) ?? 0) + 1);
    const ofItsName = rig.is_guest ? [] : (reasonsByName.get(rig.name) ?? []);
    const reasons = ofItsName.filter((reason) => (reason.kind === "rig_missing") === (rig.state === "silent"));
    return { rig, reasons, key: `${counts.get(rig.name)} ${rig.name}` };
  });
}

/** @type {(entry: {rig: any, reasons: any[]}, wanted: string) => boolean} */
function matches({ rig, reasons }, wanted) {
  const faults = reasons.flatMap((reason) => [RIG_FAULTS[reason.kind], reason.text]);
  const texts = [rig.name, rig.state, rig.version ?? "older", rig.address, ...rig.cards.map((card) => card.name), ...faults];
  return texts.some((text) => text?.toLowerCase().includes(wanted));
}

/** @type {(status: any) => void} */
function showRigs(status) {
  const wanted = byId("filter").value.trim().toLowerCase();
  const listed = rigsWithReasons(status).filter((entry) => matches(entry, wanted));
  // The rigs that need attention come first, then the operator's other rigs, and then the guests.
  const rank = ({ rig, reasons }) => (rig.is_guest ? 2 : Number(reasons.length === 0));
  listed.sort((a, b) => rank(a) - rank(b) || naturalOrder.compare(a.rig.name, b.rig.name));
  const openKeys = new Set([...byId("rigs").querySelectorAll("details[open]")].map((it) => it.dataset.key));
  const ifNone = status.rigs.length > 0 ? "No rig matches the filter." : "No rig has connected yet.";
  update(byId("rigs-title"), counted(status.rigs.length, "rig"), span("dim", " each with its state, rate and version"));
  update(byId("rigs"),
    ...listed.slice(0, MAX_LISTED).map((entry) => rigEntry(entry, openKeys)),
    listed.length === 0 && note(ifNone),
    listed.length > MAX_LISTED && note(`And ${whole(listed.length - MAX_LISTED)} more, which the filter finds.`));
}

/** @type {(status: any) => void} */
function showOwnCards({ name, version, devices }) {
  const cards = devices.map((device) => ({ ...device, rate: device.rates.last_60s }));
  update(byId("rigs-title"), `Cards of ${name}`, span("dim", ` version ${version}`));
  update(byId("rigs"), ...cards.map(cardRow));
}

/** @type {(account: any) => HTMLElement} */
function addressEntry({ address, blocks, earned, shares, guesses, last_share_seconds: lastShare }) {
  const name = address ?? "the node's own";
  return keyed(name, make("div", "entry",
    make("div", "row", make("b", "", name), span("", counted(blocks.accepted, "block")), span("", coins(earned))),
    facts(`${counted(shares, "share")}, which stand for ${si(guesses, "")} guesses`, lastShare !== null && `the last ${duration(lastShare)} ago`)));
}

/** @type {(addresses: ?any[]) => void} */
function showAddresses(addresses) {
  byId("by-address").hidden = !addresses;
  if (!addresses) return;
  update(byId("addresses"),
    ...addresses.slice(0, MAX_LISTED).map(addressEntry),
    addresses.length === 0 && note("None has a share yet."),
    addresses.length > MAX_LISTED && note(`And ${whole(addresses.length - MAX_LISTED)} more, in /status.`));
}
