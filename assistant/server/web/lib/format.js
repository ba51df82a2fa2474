// Formats numbers, dates and names for display.

const numbers = new Intl.NumberFormat();
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const days = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto", style: "short" });
const MINUTES_IN = { day: 1440, hour: 60, minute: 1 };

export const number = (value) => numbers.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const time = (moment) => clock.format(new Date(moment));
export const day = (moment) => days.format(new Date(moment));
export const dayRange = (...moments) => days.formatRange(...moments.map((each) => new Date(each)));
export const withSpaces = (name) => name.replaceAll("_", " ");

/** Returns the browser's offset from UTC, as -08:00. Unlike a zone's name, every server knows it. */
export function utcOffset() {
  const ahead = -new Date().getTimezoneOffset();
  const parts = [Math.floor(Math.abs(ahead) / 60), Math.abs(ahead) % 60];
  return (ahead < 0 ? "-" : "+") + parts.map((part) => String(part).padStart(2, "0")).join(":");
}

export function dollars(amount) {
  const digits = amount < 1 ? { maximumSignificantDigits: 2 } : {};
  return amount.toLocaleString("en", { style: "currency", currency: "USD", ...digits });
}

export function ago(moment) {
  const minutes = (Date.now() - new Date(moment)) / 60_000;
  if (minutes >= 7 * MINUTES_IN.day) return day(moment);
  const unit = Object.keys(MINUTES_IN).find((each) => minutes >= MINUTES_IN[each]);
  return unit ? relative.format(-Math.floor(minutes / MINUTES_IN[unit]), unit) : "just now";
}
