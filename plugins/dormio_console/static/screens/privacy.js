import { dropDrafts } from "../lib/drafts.js";
import { count } from "../lib/format.js";
import { useAction, useSession } from "../lib/hooks.js";
import { html, useState } from "../lib/preact.js";
import { Button, Notice, Page, Problem } from "../parts/basics.js";
import { TypedConfirmation } from "../parts/dialog.js";
import { ForgetTopic } from "./forget-topic.js";

const DOWNLOAD_MS = 60_000;

export function Privacy() {
  const { api, me } = useSession();
  const exporting = useAction();
  const [asking, setAsking] = useState(false);
  const [erased, setErased] = useState(null);

  async function download() {
    const href = URL.createObjectURL(await api.download("tenants/me/export"));
    Object.assign(document.createElement("a"), { href, download: "dormio-export.jsonl" }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
  }
  async function erase() {
    setErased(await api.delete("tenants/me/data", { confirmation: `DELETE-${me.scope}` }));
    dropDrafts(me.scope);
  }
  const outcome = ({ records, edges, scopes }) =>
    `Erased ${count(records, "record")} and ${count(edges, "link")} in ${count(scopes, "scope")}.`;
  return html`
    <${Page} title="Export and erase" about=${html`Export and erase cover <code>${me.scope}</code> and every scope below it.`}>
      <section class="card padded stack">
        <h2>Export</h2>
        <p class="muted">
          Every record and link, with its history and source, as JSON Lines. The vault’s Import reads it back.
        </p>
        <${Problem} error=${exporting.error} />
        <div>
          <${Button} icon="download" busy=${exporting.busy} onClick=${() => exporting.run(download)}>Download<//>
        </div>
      </section>
      <${ForgetTopic} />
      <section class="card padded stack perilous">
        <h2>Erase</h2>
        <p class="muted">
          Deletes all memories, conversations, traces and sleep runs for good. Usage counts and the audit log, which
          ${" "}hold no content, remain.
        </p>
        <div role="status">${erased && html`<${Notice}>${outcome(erased)}<//>`}</div>
        <div><${Button} kind="danger" icon="trash-2" onClick=${() => setAsking(true)}>Erase…<//></div>
      </section>
      ${asking &&
      html`<${TypedConfirmation} title="Erase everything?" submit="Erase for good" phrase=${me.scope} onSubmit=${erase}
        onClose=${() => setAsking(false)}>
        <p>This scope and all below it are erased. Nothing can bring them back, so export first if in doubt.</p>
      <//>`}
    <//>
  `;
}
