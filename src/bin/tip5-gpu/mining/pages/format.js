// How figures are written for people.

const PREFIXES = ["", "k", "M", "G", "T", "P", "E"];
const TIME_UNITS = [[31557600, "years"], [86400, "days"], [3600, "h"], [60, "min"]];
const STATE_TONES = {
  mining: "good", accepted: "good", standby: "",
  silent: "bad", failed: "bad", rejected: "bad", orphaned: "bad", stale: "bad",
};

/** @type {(value: number) => string} */
const whole = (value) => value.toLocaleString("en", { maximumFractionDigits: 0 });

/** @type {(value: number) => string} */
const threeDigits = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * An amount has as many decimals as the log gives it, so that it can be found in a wallet.
 * @type {(amount: number) => string}
 */
const coins = (amount) => `${amount.toLocaleString("en", { maximumFractionDigits: 4 })} coins`;

/**
 * The value is rounded before its prefix is chosen, so 999,700 is 1 M and not 1,000 k.
 * @type {(value: number, unit?: string) => string}
 */
function si(value, unit = "/s") {
  const rounded = Number(value.toPrecision(3));
  const power = Math.min(PREFIXES.length - 1, Math.max(0, Math.floor(Math.log10(rounded) / 3)));
  return `${threeDigits(rounded / 1000 ** power)} ${PREFIXES[power]}${unit}`.trim();
}

/** @type {(seconds: number) => string} */
function duration(seconds) {
  const [size, name] = TIME_UNITS.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${size === 1 ? whole(seconds) : threeDigits(seconds / size)} ${name}`;
}

/** @type {(text: string) => string} */
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * The class that colours the state of a rig, a card or a block.
 * @type {(state: string) => string}
 */
const toneOf = (state) => STATE_TONES[state] ?? "warn";
