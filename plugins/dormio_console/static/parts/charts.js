import { percent, sum } from "../lib/format.js";
import { html } from "../lib/preact.js";

const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

/** The next of 1, 2, 4, 6, 8 and 10 times a power of ten, so that the axis and its half are round. */
function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= value);
}

/** Stacked bars. `rows` are [day, one value for each of `series`]. `exact` words a value, and `brief` the axis. */
export function DailyBars({ title, series, rows, exact, brief = exact }) {
  const top = roundedUp(Math.max(...rows.map(([, values]) => sum(values))) || 2);
  const name = (day) => days.format(new Date(day));
  const color = (index) => `var(--series-${index + 1})`;
  function bar([day, values], at) {
    const about = `${name(day)}: ${values.map((value, index) => `${series[index]} ${exact(value)}`).join(", ")}`;
    return html`
      <li class=${at > rows.length / 2 ? "late" : ""} aria-label=${about} tabindex=${sum(values) ? 0 : undefined}>
        ${values.map((value, i) => html`<i style=${{ height: `${(100 * value) / top}%`, background: color(i) }} />`)}
        <span class="tip" aria-hidden="true">${about}</span>
      </li>
    `;
  }
  return html`
    <figure class="card padded stack chart" aria-label=${title}>
      <figcaption class="inline spread">
        <h2>${title}</h2>
        <span class="meta">
          ${series.length > 1 &&
          series.map((each, i) => html`<span><i class="swatch" style=${{ background: color(i) }} /> ${each}</span>`)}
        </span>
      </figcaption>
      <div class="plot">
        <div class="scale">${[top, top / 2, 0].map((value) => html`<small>${brief(value)}</small>`)}</div>
        <ol class="bars">${rows.map(bar)}</ol>
        <div class="days">${[0, rows.length >> 1, -1].map((at) => html`<small>${name(rows.at(at)[0])}</small>`)}</div>
      </div>
    </figure>
  `;
}

export function Meter({ label, share }) {
  const tone = share >= 1 ? "bad" : share >= 0.8 ? "warn" : "";
  const filled = Math.min(share, 1);
  return html`
    <div class="meter ${tone}" role="meter" aria-label=${label} aria-valuenow=${Math.round(filled * 100)}>
      <i style=${{ width: percent(filled) }} />
    </div>
  `;
}
