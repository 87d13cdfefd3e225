const compactly = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const times = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const clocks = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const relative = new Intl.RelativeTimeFormat("en");

export const number = (value) => value.toLocaleString();
export const compact = (value) => compactly.format(value);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const date = (time) => dates.format(new Date(time));
export const dateTime = (time) => times.format(new Date(time));
export const duration = (seconds) => (seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`);
export const excerpt = (text, length) => (text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text);
export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function dollars(value) {
  // Two digits that count, however small it is, so that nothing but zero reads as zero.
  const needed = Math.min(1 - Math.floor(Math.log10(value)), 20);
  const maximumFractionDigits = value < 0.1 ? Math.max(4, needed) : 2;
  return value.toLocaleString("en-US", { style: "currency", currency: "USD", maximumFractionDigits });
}

/** `next_steps` becomes "Next steps". */
export function words(name) {
  const spaced = name.replaceAll("_", " ");
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}

/** The API's messages begin in lower case. One that begins with a name, such as a file's, stays as it is. */
export const sentence = (message) => (/^[a-z]+ /.test(message) ? message[0].toUpperCase() + message.slice(1) : message);

/** `WORKS_AT` becomes "works at". */
export const relationName = (relation) => relation.toLowerCase().replaceAll("_", " ");

/** "5 minutes ago" or "in 2 days" within a week, and otherwise the date. */
export function ago(time) {
  const minutes = (new Date(time) - Date.now()) / 60_000;
  const distance = Math.abs(minutes);
  if (distance < 1) return "just now";
  if (distance < 59.5) return relative.format(Math.round(minutes), "minute");
  if (distance < 23.5 * 60) return relative.format(Math.round(minutes / 60), "hour");
  return distance < 7 * 1440 ? relative.format(Math.round(minutes / 1440), "day") : date(time);
}

/** "in 40 seconds", or "in 3 hours, at 2:05 PM". */
export function after(seconds) {
  if (seconds < 90) return relative.format(Math.ceil(seconds), "second");
  const time = Math.ceil((Date.now() + seconds * 1000) / 60_000) * 60_000;
  return seconds < 20 * 3600 ? `${ago(time)}, at ${clocks.format(time)}` : `on ${dateTime(time)}`;
}

export const LAYERS = {
  semantic: "Facts",
  episodic: "Episodes",
  working: "Working",
  prospective: "Reminders",
  procedural: "Skills",
};
