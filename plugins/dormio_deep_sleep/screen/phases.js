// A run's phases: what each is for, and its changes a page at a time.
import { Badge, Button, count, duration, html, Loaded, number, Problem, sum, useLoad, useState } from "./console.js";

/** How many of each phase's changes one request brings. A dry run is made afresh for each, so these are many. */
export const FETCHED = 1000;
const SHOWN = 50;
const OPEN_UP_TO = 12;
const TONES = { added: "good", linked: "accent", deleted: "bad", forgotten: "bad", unlinked: "warn" };

const changesOf = (phase) => sum(Object.values(phase.counts));
export const total = (run) => sum(run.phases.map(changesOf));
export const hasFailed = (run) => run.phases.some((phase) => phase.error);

export function Counts({ phases }) {
  const totals = {};
  for (const [action, times] of phases.flatMap((phase) => Object.entries(phase.counts))) {
    totals[action] = (totals[action] ?? 0) + times;
  }
  return Object.entries(totals).map(([action, n]) => html`<${Badge} tone=${TONES[action]}>${number(n)} ${action}<//>`);
}

/** `load(offset)` gives the run again, with its changes from there on. */
export function Phases({ run, load }) {
  const busy = run.phases.filter((phase) => changesOf(phase) || phase.error);
  const idle = run.phases.filter((phase) => !busy.includes(phase));
  return html`
    ${busy.map((phase) => html`<${Phase} key=${phase.name} phase=${phase} load=${load} isDry=${run.dry_run} />`)}
    ${idle.length > 0 &&
    html`<details class="step">
      <summary>${count(idle.length, "phase")} had nothing to do</summary>
      ${idle.map((phase) => html`<p><b>${phase.title}.</b> <span class="muted">${about(phase)}</span></p>`)}
    </details>`}
  `;
}

function about({ about, plugin }) {
  if (about) return about;
  return plugin ? `The plugin “${plugin}” adds this phase, and does not describe it.` : "Its plugin is now off.";
}

function Phase({ phase, load, isDry }) {
  const forgotten = isDry ? 0 : (phase.counts.forgotten ?? 0);
  const listable = changesOf(phase) - forgotten;
  return html`
    <details class="step phase" open=${listable <= OPEN_UP_TO}>
      <summary>
        <b class="grow">${phase.title}</b><${Counts} phases=${[phase]} /><small>${duration(phase.seconds)}</small>
        <span class="muted about">${about(phase)}</span>
      </summary>
      <${Problem} error=${phase.error && { message: `This phase failed, and changed nothing: ${phase.error}` }} />
      ${listable > 0 && html`<${Changes} phase=${phase} size=${listable} load=${load} />`}
      ${forgotten > 0 &&
      html`<p>It forgot ${count(forgotten, "memory", "memories")} for good, with no way to undo.</p>`}
      <small>
        ${phase.reason && `Why: ${phase.reason}. `}Phase <code>${phase.name}</code>
        ${phase.plugin && html`, of the plugin <code>${phase.plugin}</code>`}.
      </small>
    </details>
  `;
}

function Changes({ phase, size, load }) {
  const [start, setStart] = useState(0);
  const offset = start - (start % FETCHED);
  const state = useLoad(async () => {
    const fetched = offset ? (await load(offset)).phases.find(({ name }) => name === phase.name) : phase;
    return { offset, changes: fetched?.changes ?? [] };
  }, [phase, offset]);
  const end = Math.min(start + SHOWN, size);
  const last = Math.floor((size - 1) / SHOWN) * SHOWN;
  const step = (title, to) => html`<${Button} disabled=${to === start} onClick=${() => setStart(to)}>${title}<//>`;

  function draw({ changes }) {
    const shown = changes.slice(start - offset, end - offset);
    const missing = end - start - shown.length;
    return html`
      <ul class="changes" aria-label="Changes: ${phase.title}">
        ${shown.map(({ sentence }) => html`<li dir="auto">${sentence}</li>`)}
      </ul>
      ${missing > 0 &&
      html`<p class="muted">${count(missing, "change")} cannot be shown, since memory has changed.</p>`}
    `;
  }
  return html`
    <div>
      ${size > SHOWN &&
      html`<nav class="filters pager" aria-label="Pages: ${phase.title}">
        <span class="grow" role="status">${number(start + 1)}–${number(end)} of ${number(size)}</span>
        ${step("First", 0)}${step("Previous", Math.max(start - SHOWN, 0))}
        ${step("Next", Math.min(start + SHOWN, last))}${step("Last", last)}
      </nav>`}
      <${Loaded} state=${{ ...state, data: state.data?.offset === offset ? state.data : undefined }}>${draw}<//>
    </div>
  `;
}
