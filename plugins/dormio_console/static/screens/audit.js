import { count, dateTime, words } from "../lib/format.js";
import { usePages, useSession } from "../lib/hooks.js";
import { html } from "../lib/preact.js";
import { Empty, Loaded, Page } from "../parts/basics.js";

export function Audit() {
  const { me } = useSession();
  return html`
    <${Page} title="Audit log" about="Who did what in this scope and all below it. It holds no memory’s text.">
      ${["owner", "admin"].includes(me.role)
        ? html`<${Entries} scope=${me.scope} />`
        : html`<${Empty} icon="lock" title="This needs the role owner or admin">
            Sign in with such a token; <code>dormio token --role owner</code> makes one.
          <//>`}
    <//>
  `;
}

function Entries({ scope }) {
  const entries = usePages("admin/audit", { tenant: scope });
  const empty = html`
    <${Empty} icon="scroll-text" title="Nothing is logged yet">Changes, approvals and exports appear here.<//>
  `;
  return html`
    <${Loaded} state=${entries} empty=${empty}>
      ${(items) => html`
        <ul class="rows card" aria-label="Entries">${items.map((entry) => html`<${Entry} ...${entry} />`)}</ul>
      `}
    <//>
  `;
}

function Entry({ action, actor, at, scope, details: { ids, ...details } }) {
  const given = Object.entries(details).filter(([, value]) => value !== null);
  return html`
    <li class="row wrapping">
      <div class="grow">
        <p><b>${words(action)}</b> <span class="muted">${actor && `by ${actor} `}in ${scope}</span></p>
        <div class="meta">
          ${given.map(([name, value]) => html`<span>${words(name)}: ${[value].flat().join(", ")}</span>`)}
          ${ids?.length > 0 && html`<details><summary>${count(ids.length, "id")}</summary>${ids.join(", ")}</details>`}
        </div>
      </div>
      <small>${dateTime(at)}</small>
    </li>
  `;
}
