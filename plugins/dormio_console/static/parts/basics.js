import { ago, dateTime, sentence, words } from "../lib/format.js";
import { useSession } from "../lib/hooks.js";
import { cloneElement, html, useId } from "../lib/preact.js";

export const Icon = ({ name }) => html`
  <svg class="icon" aria-hidden="true"><use href=${`console/vendor/lucide/icons.svg#${name}`} /></svg>
`;

/** `kind` is primary, danger or quiet. With a `label` and no children it shows only its icon. */
export function Button({ icon, kind = "", label, busy, children, onClick, ...rest }) {
  // A busy button is not disabled, because that would take the focus from it.
  return html`
    <button type="button" class="button ${kind} ${children ? "" : "square"}" aria-label=${label} title=${label}
      aria-busy=${busy} onClick=${busy ? undefined : onClick} ...${rest}>
      ${busy ? html`<span class="spinner" />` : icon && html`<${Icon} name=${icon} />`}${children}
    </button>
  `;
}

export const Badge = ({ tone = "", children, ...rest }) => html`
  <span class="badge ${tone}" ...${rest}>${children}</span>
`;

export const Kind = ({ record }) => html`<span class="kind ${record.layer}">${words(record.kind)}</span>`;

export const When = ({ time }) => html`<time datetime=${time} title=${dateTime(time)}>${ago(time)}</time>`;

export const Page = ({ title, about, actions, children }) => html`
  <div class="page">
    <header class="page-head">
      <div><h1 dir="auto">${title}</h1>${about && html`<p>${about}</p>`}</div>
      ${actions && html`<div class="actions">${actions}</div>`}
    </header>
    ${children}
  </div>
`;

export const Empty = ({ icon, title, action, children }) => html`
  <div class="empty">
    <span class="emblem"><${Icon} name=${icon} /></span>
    <h2>${title}</h2>
    <p>${children}</p>
    ${action}
  </div>
`;

export const Notice = ({ tone = "", children }) => html`
  <div class="notice ${tone}" role=${tone === "bad" ? "alert" : undefined}>
    <${Icon} name=${tone ? "triangle-alert" : "info"} />
    <div>${children}</div>
  </div>
`;

export const Problem = ({ error }) => error && html`<${Notice} tone="bad">${sentence(error.message)}<//>`;

export const Failed = ({ error, retry }) => html`
  <div role="alert" class="failed">
    <${Empty} icon="triangle-alert" title=${error.status === 404 ? "This is not here" : "This could not be loaded"}
      action=${html`<${Button} icon="refresh-cw" onClick=${retry}>Try again<//>`}>${sentence(error.message)}<//>
  </div>
`;

/** Draws the result of `useLoad` or `usePages` in each of its states. Its child is a function of the data. */
export function Loaded({ state, empty, children }) {
  if (state.error) return html`<${Failed} error=${state.error} retry=${state.reload} />`;
  if (state.data === undefined) {
    return html`<div class="skeleton" role="status" aria-label="Loading"><i /><i /><i /></div>`;
  }
  if (empty && !state.data.length && !state.more) return empty;
  return html`
    ${children(state.data)}
    ${state.more && html`<div class="more"><${Button} busy=${state.loading} onClick=${state.more}>Show more<//></div>`}
  `;
}

export function Field({ label, hint, children }) {
  const id = useId();
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      ${cloneElement(children, { id, "aria-describedby": hint && `${id}-hint` })}
      ${hint && html`<small id="${id}-hint">${hint}</small>`}
    </div>
  `;
}

/** `options` are [value, title, optional count]. */
export const Choice = ({ label, options, value, onChange }) => html`
  <div class="choice" role="group" aria-label=${label}>
    ${options.map(
      ([option, title, count]) => html`
        <button type="button" aria-pressed=${option === value} onClick=${() => onChange(option)}>
          ${title}${count != null && html` <small>${count}</small>`}
        </button>
      `,
    )}
  </div>
`;

/** `rows` are [name, value]. One without a value is left out. */
export const Facts = ({ rows }) => html`
  <dl class="facts">${rows.map(([name, value]) => (value ? html`<dt>${name}</dt><dd>${value}</dd>` : null))}</dl>
`;

export const Json = ({ value }) => html`<pre tabindex="0">${JSON.stringify(value, null, 2)}</pre>`;

/** Marks what an ancestor owns, which can be read here and changed only there. */
export function Inherited({ scope }) {
  const { me } = useSession();
  return scope !== me.scope && html`<${Badge} title="Only that scope can change it">from ${scope}<//>`;
}
