import {
  Badge, Button, count, dateTime, Dialog, duration, Empty, Facts, html, Icon, link, Loaded, MemoryById, MemoryLink,
  number, Page, percent, Problem, usePages, useState, words,
} from "./console.js";

const TONES = { done: "good", paused: "warn", error: "bad" };
const STEPS = { triage: "prepares", hydrate: "recalls", verify: "checks the reply", approve: "asks the guards" };
// A trace keeps only an error's type, since its message may quote what was said.
const ERRORS = {
  BudgetError: "a budget refused the model call",
  ModelError: "the model could not be reached, or refused the request",
  StoreError: "the store could not be read or written",
  ErasedError: "the scope was erased meanwhile",
};

export default function Traces() {
  const traces = usePages("traces");
  const [open, setOpen] = useState(null);
  const empty = html`
    <${Empty} icon="activity" title="No recent turns">Each turn that a model answers in this scope leaves a trace.<//>
  `;
  const row = (trace) => html`
    <li key=${trace.id}>
      <button class="row" onClick=${() => setOpen(trace)}>
        <span class="grow">
          <span class="line" dir="auto">${trace.question ?? "A message that is not stored"}</span>
          <span class="meta">
            <${Badge} tone=${TONES[trace.status]}>${words(trace.status)}<//>
            <span>${dateTime(trace.at)}</span>
            <span>${count(trace.input_tokens + trace.output_tokens, "token")}</span>
            <span>${trace.recalled.length} recalled</span>
            <span>${trace.learned.length} learned</span>
            ${[...new Set(trace.tools.map((tool) => tool.name))].map((name) => html`<code>${name}</code>`)}
            ${trace.findings.length > 0 && html`<${Badge} tone="warn">${count(trace.findings.length, "finding")}<//>`}
          </span>
        </span>
        <small>${duration(trace.seconds)}</small><${Icon} name="chevron-right" />
      </button>
    </li>
  `;
  return html`
    <${Page} title="Traces" about="What each recent turn recalled, called and learned, and where its time went."
      actions=${html`<${Button} icon="refresh-cw" busy=${traces.loading} onClick=${traces.reload}>Refresh<//>`}>
      <${Loaded} state=${traces} empty=${empty}>
        ${(items) => html`<ul class="rows card" aria-label="Traces">${items.map(row)}</ul>`}
      <//>
      ${open && html`<${Trace} trace=${open} onClose=${() => setOpen(null)} />`}
    <//>
  `;
}

const Group = ({ title, items, children }) =>
  items.length > 0 &&
  html`<section class="stack tight" aria-label=${title}><h3>${title}</h3>${items.map(children)}</section>`;

function Trace({ trace, onClose }) {
  const rows = [
    ["Began", dateTime(trace.at)],
    ["Took", duration(trace.seconds)],
    ["Tokens", `${number(trace.input_tokens)} in, ${number(trace.output_tokens)} out`],
    ["Conversation", html`<a href=${link("chat", trace.conversation)}>Open the conversation</a>`],
    ["Run", html`<code>${trace.run}</code>`],
  ];
  const whole = Math.max(trace.seconds, ...trace.steps.map((step) => step.seconds)) || 1;
  const step = ({ name, seconds }) => html`
    <div class="timing">
      <span class="line">${name} <small>${STEPS[name]}</small></span>
      <div class="meter"><i style=${{ width: percent(seconds / whole) }} /></div>
      <small>${duration(seconds)}</small>
    </div>
  `;
  const tool = ({ name, status }) => html`
    <div class="inline">
      <code>${name}</code><${Badge} tone=${status === "ok" ? "good" : "warn"}>${words(status)}<//>
    </div>
  `;
  const finding = ({ detector, kind, confidence, action }) => html`
    <p>${words(kind)}, ${percent(confidence)} by <code>${detector}</code>: ${action}</p>
  `;
  return html`
    <${Dialog} title="Trace" kind="drawer" onClose=${onClose}>
      <${Problem} error=${trace.error && { message: `The turn failed: ${ERRORS[trace.error] ?? trace.error}.` }} />
      <${Facts} rows=${rows} />
      <${Group} title="Steps" items=${trace.steps}>${step}<//>
      <${Group} title="Tools" items=${trace.tools}>${tool}<//>
      <${Group} title="Findings" items=${trace.findings}>${finding}<//>
      <${Group} title="Messages" items=${trace.messages}>${(id) => html`<${MemoryById} id=${id} />`}<//>
      <${Group} title="Recalled" items=${trace.recalled}>${(hit) => html`<${MemoryLink} ...${hit} />`}<//>
      <${Group} title="Learned" items=${trace.learned}>${(id) => html`<${MemoryById} id=${id} />`}<//>
    <//>
  `;
}
