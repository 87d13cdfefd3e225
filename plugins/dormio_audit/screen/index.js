import { Badge, dateTime, Empty, html, Loaded, Page, usePages, useSession, words } from "./console.js";

export default function Audit() {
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

function Entry({ action, actor, at, scope, details }) {
  const { me } = useSession();
  const given = Object.entries(details).filter(([, value]) => value !== null);
  return html`
    <li class="row entry">
      <b>${words(action)}</b>
      <div class="meta">
        ${actor && html`<span>by ${actor}</span>`}
        ${scope !== me.scope && html`<span>in <code>${scope}</code></span>`}
        ${given.map(([name, value]) => html`<${Badge}>${words(name)}: ${value.toLocaleString()}<//>`)}
      </div>
      <small>${dateTime(at)}</small>
    </li>
  `;
}
