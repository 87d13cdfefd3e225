// One memory: its text, where it came from, and the other values that its key has had.
import { path } from "../../lib/api.js";
import { date, dateTime, excerpt, percent, words } from "../../lib/format.js";
import { useAction, useLoad, useSession } from "../../lib/hooks.js";
import { html, useState } from "../../lib/preact.js";
import { go, link } from "../../lib/route.js";
import { Badge, Button, Facts, Inherited, Json, Kind, Loaded, Notice, Problem } from "../../parts/basics.js";
import { Dialog, FormDialog } from "../../parts/dialog.js";
import { useForm } from "../../parts/form.js";
import { MemoryById, passage } from "../../parts/memory.js";
import { toast } from "../../parts/toast.js";
import { editable, EditMemory } from "./forms.js";

const SOURCES_SHOWN = 10;

/** An active memory's records have a layout of their own, which only its screen keeps. */
const noteOf = ({ id, kind, metadata }) =>
  (kind === "active_memory" && id) || (kind === "note_section" && metadata.active_memory);

export const Detail = ({ id, onChange, onClose }) => html`
  <${Dialog} title="Memory" kind="drawer" onClose=${onClose}>
    <${Memory} key=${id} id=${id} onChange=${onChange} onClose=${onClose} />
  <//>
`;

function Memory({ id, onChange, onClose }) {
  const { api, me } = useSession();
  const [open, setOpen] = useState(null);
  const action = useAction();
  const form = useForm(`memory ${id}`);
  const route = path`memories/${id}`;
  const state = useLoad(() => Promise.all([api.get(route), api.all(`${route}/history`)]));
  const close = () => setOpen(null);

  function refresh() {
    state.reload();
    onChange();
  }
  const change = (fields) => api.patch(route, fields).then(refresh);
  async function forget() {
    await api.delete(route);
    form.discard();
    toast("Forgotten for good.");
    onChange();
    onClose();
  }
  const edit = (record) => (noteOf(record) ? go("active", noteOf(record)) : form.open(editable(record)));

  const draw = ([record, history]) => html`
    <div class="meta">
      <${Kind} record=${record} /><${Inherited} scope=${record.scope} />
      ${record.until && html`<${Badge} tone="warn">Until ${date(record.until)}<//>`}
    </div>
    <p class="text statement" dir="auto">${passage({ record })}</p>
    <div class="actions">
      ${record.scope === me.scope &&
      html`
        <${Button} icon="pencil" onClick=${() => edit(record)}>Edit<//>
        <${Button} icon=${record.pinned ? "pin-off" : "pin"}
          onClick=${() => action.run(() => change({ pinned: !record.pinned }))}>${record.pinned ? "Unpin" : "Pin"}<//>
        ${record.archived &&
        html`<${Button} icon="undo-2" onClick=${() => action.run(() => change({ archived: false }))}>Restore<//>`}
        <${Button} icon="trash-2" onClick=${() => setOpen("forget")}>Forget<//>
      `}
      <${Button} kind="quiet" icon="waypoints" onClick=${() => go("graph", id)}>Graph<//>
    </div>
    <${Problem} error=${action.error} />
    <${Source} record=${record} />
    ${history.length > 1 && html`<${History} records=${history} current=${id} />`}
    <${Details} record=${record} />
    <${EditMemory} id=${id} form=${form} onClose=${refresh} />
    ${open === "forget" &&
    html`<${FormDialog} title="Forget this memory?" submit="Forget for good" danger onSubmit=${forget} onClose=${close}>
      <blockquote class="text" dir="auto">${excerpt(record.text, 300)}</blockquote>
      <p>It is deleted, with what was derived from it alone. Nothing can bring it back.</p>
    <//>`}
  `;
  if (state.error?.status === 404) return html`<${Notice}>This scope has no such memory. It may be forgotten.<//>`;
  return html`<${Loaded} state=${state}>${draw}<//>`;
}

function Source({ record }) {
  const { me } = useSession();
  const chat = record.conversation && record.scope === me.scope;
  const rows = [
    ["Said by", [words(record.source), record.speaker].filter(Boolean).join(" · ")],
    ["Said or true from", dateTime(record.at)],
    ["Learned", dateTime(record.learned_at)],
    ["Conversation", chat && html`<a href=${link("chat", record.conversation)}>Open the conversation</a>`],
  ];
  const hidden = record.derived_from.length - SOURCES_SHOWN;
  return html`
    <section class="stack tight" aria-label="Source">
      <h3>Source</h3>
      ${record.derived_from.slice(0, SOURCES_SHOWN).map((id) => html`<${MemoryById} key=${id} id=${id} />`)}
      ${hidden > 0 && html`<small>And ${hidden} more.</small>`}
      <${Facts} rows=${rows} />
    </section>
  `;
}

const History = ({ records, current }) => html`
  <section class="stack tight" aria-label="History">
    <h3>History</h3>
    <ol class="timeline">
      ${records.toReversed().map(
        (record) => html`
          <li aria-current=${record.id === current}>
            <a href=${link("vault", record.id)} dir="auto">${excerpt(record.text, 200)}</a>
            <small>${date(record.at)} – ${record.until ? date(record.until) : "now"}</small>
          </li>
        `,
      )}
    </ol>
  </section>
`;

function Details({ record }) {
  const rows = [
    ["Layer", words(record.layer)],
    ["Key", record.key && html`<code>${record.key}</code>`],
    ["About", record.subject],
    ["Label", record.label],
    ["Importance", percent(record.importance)],
    ["Confidence", percent(record.confidence)],
    ["Last confirmed", record.confirmed_at && dateTime(record.confirmed_at)],
    ["Expires", record.expires_at && dateTime(record.expires_at)],
    ["Id", html`<code>${record.id}</code>`],
  ];
  return html`
    <section class="stack tight" aria-label="Details">
      <h3>Details</h3>
      <${Facts} rows=${rows} />
      ${Object.keys(record.metadata).length > 0 &&
      html`<details class="step"><summary>Metadata</summary><${Json} value=${record.metadata} /></details>`}
    </section>
  `;
}
