import { dateTime, Empty, html, Loaded, Page, usePages, useSession } from "./console.js";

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
    <${Empty} icon="scroll-text" title="Nothing is logged yet">Changes, approvals, refusals and exports appear here.<//>
  `;
  return html`
    <${Loaded} state=${entries} empty=${empty}>
      ${(items) => html`
        <ul class="rows card" aria-label="Entries">${items.map((entry) => html`<${Entry} ...${entry} />`)}</ul>
      `}
    <//>
  `;
}

function Entry({ summary, actor, at, scope }) {
  const { me } = useSession();
  return html`
    <li class="row">
      <span class="grow">
        <span>${summary}</span>
        <span class="meta">
          <span>${dateTime(at)}</span>
          ${actor && html`<span>by ${actor}</span>`}
          ${scope !== me.scope && html`<span>in <code>${scope}</code></span>`}
        </span>
      </span>
    </li>
  `;
}
