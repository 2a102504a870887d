// Numbers and sentences for people, and numbers from them.

const format = (number, options) => number.toLocaleString("en-US", options);

export const count = (number) => format(number, { maximumFractionDigits: 0 });
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const decimal = (number, significant = 6) =>
  Math.abs(number) < 10 ** significant
    ? format(number, { maximumSignificantDigits: significant })
    : count(number);
export const signed = (number) => format(number, { signDisplay: "exceptZero", ...digits(1) });
export const dateTime = (seconds) =>
  new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

const digits = (places) => ({ minimumFractionDigits: places, maximumFractionDigits: places });

/** A cost, in whatever unit the project's prices have. */
export function amount(number) {
  if (Number.isInteger(number)) return count(number);
  return format(number, Math.abs(number) < 0.01 ? { maximumSignificantDigits: 2 } : digits(2));
}

/** It rounds down, because rounding up would claim more than is known. */
export function percent(share, places = 0) {
  const scale = 10 ** places;
  return `${(Math.floor(share * 100 * scale + 1e-7) / scale).toFixed(places)}%`;
}

/** A share that someone chose, such as a target, with all its digits. */
export const exactPercent = (share) => `${Number((share * 100).toPrecision(10))}%`;

// Advice to run a command is of no use to someone who has only a browser.
const ADVICE_FOR_A_TERMINAL = /(;[^;`]*|, or run )`crowdd [^`]*`[^;.]*/g;
// A name keeps its spelling, as in crowdd, answers.csv and max_answers.
const STARTS_WITH_A_NAME = /^(crowdd\b|[^\s.]*[._]\w)/;

/** A message from the server, which may lack its capital and its full stop. */
export function sentence(message) {
  const text = message.replace(ADVICE_FOR_A_TERMINAL, "");
  const first = STARTS_WITH_A_NAME.test(text) ? text.charAt(0) : text.charAt(0).toUpperCase();
  return first + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}

/** A number as people type it, with a decimal point or comma. It throws where that is unclear. */
export function readNumber(typed) {
  const text = typed.trim().replace("−", "-");
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    throw new Error(
      `“${text}” could be ${text.replace(",", "")} or ${text.replace(",", ".")}. Type one of those.`,
    );
  }
  const isGrouped = /^[+-]?[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?$/.test(text);
  const plain = isGrouped ? text.replace(/[, ]/g, "") : text.replace(",", ".");
  if (!/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain) || !Number.isFinite(Number(plain))) {
    throw new Error(`“${text}” is not a number.`);
  }
  return Number(plain);
}
