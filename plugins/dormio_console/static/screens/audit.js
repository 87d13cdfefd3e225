import { dateTime, excerpt, words } from "../lib/format.js";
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

function details(fields) {
  const given = Object.entries(fields).filter(([, value]) => value !== null && value.length !== 0);
  return given.map(([name, value]) => `${name.replaceAll("_", " ")}: ${[value].flat().join(", ")}`).join(" · ");
}

function Entries({ scope }) {
  const entries = usePages("admin/audit", { tenant: scope });
  const empty = html`<${Empty} icon="scroll-text" title="Nothing is logged yet">Deletions, approvals and exports are.<//>`;
  const row = (entry) => html`
    <tr key=${entry.id}>
      <th scope="row">${words(entry.action)}</th>
      <td class="muted unbroken">${dateTime(entry.at)}</td>
      <td>${entry.actor ?? "—"}</td>
      <td>${entry.scope}</td>
      <td class="muted">${excerpt(details(entry.details), 300)}</td>
    </tr>
  `;
  return html`
    <${Loaded} state=${entries} empty=${empty}>
      ${(items) => html`
        <div class="card table" tabindex="0" role="region" aria-label="Entries">
          <table>
            <thead><tr>${["Action", "When", "Who", "Scope", "Details"].map((name) => html`<th>${name}</th>`)}</tr></thead>
            <tbody>${items.map(row)}</tbody>
          </table>
        </div>
      `}
    <//>
  `;
}
