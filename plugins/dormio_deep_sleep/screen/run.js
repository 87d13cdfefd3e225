// One run, or a dry one, in a drawer.
import {
  Button, count, dateTime, Dialog, FormDialog, html, Loaded, Notice, number, path, toast, useLoad, useSession, useState,
} from "./console.js";
import { FETCHED, Phases, total } from "./phases.js";

const Scope = ({ scope }) => scope !== useSession().me.scope && html`<p>In <code>${scope}</code></p>`;

export function DryRun({ scope, action, onClose }) {
  const { api } = useSession();
  const load = (offset) => api.post("memory/consolidate", { dry_run: true }, { scope, offset, max_changes: FETCHED });
  const state = useLoad(() => load(0));
  const draw = (run) => html`
    <div class="filters spread">
      <p>Sleep would make ${count(total(run), "change")}. Nothing has been changed.</p>
      ${action}
    </div>
    <${Phases} run=${run} load=${load} />
  `;
  return html`
    <${Dialog} title="Dry run" kind="drawer wide" onClose=${onClose}>
      <${Scope} scope=${scope} />
      <${Loaded} state=${state}>${draw}<//>
    <//>
  `;
}

export function Run({ id, scope, onUndone, onClose }) {
  const { api } = useSession();
  const load = (offset) => api.get(path`memory/runs/${id}`, { scope, offset, max_changes: FETCHED });
  const state = useLoad(() => load(0));
  const [asking, setAsking] = useState(false);
  async function undo() {
    try {
      const { reverted, kept } = await api.post(path`memory/runs/${id}/undo`, undefined, { scope });
      toast(`Undid ${count(reverted, "change")}${kept ? `, and kept ${number(kept)} edited or forgotten since` : ""}.`);
    } catch (error) {
      // Another tab may have undone it, or this one, with the answer lost on its way.
      if (!(await api.get(path`memory/runs/${id}`, { scope, max_changes: 0 })).undone_at) throw error;
    }
    state.reload();
    onUndone();
  }
  const draw = (run) => html`
    <div class="filters spread">
      <p>${count(total(run), "change")} on ${dateTime(run.at)}.</p>
      ${!run.undone_at && total(run) > 0 && html`<${Button} icon="undo-2" onClick=${() => setAsking(true)}>Undo<//>`}
    </div>
    ${run.undone_at && html`<${Notice}>This run was undone on ${dateTime(run.undone_at)}.<//>`}
    <${Phases} run=${run} load=${load} />
  `;
  return html`
    <${Dialog} title="Sleep run" kind="drawer wide" onClose=${onClose}>
      <${Scope} scope=${scope} />
      <${Loaded} state=${state}>${draw}<//>
      ${asking &&
      html`<${FormDialog} title="Undo this run?" submit="Undo the run" onSubmit=${undo}
        onClose=${() => setAsking(false)}>
        <p>Its changes are reversed. What has been edited or forgotten since stays as it is now.</p>
      <//>`}
    <//>
  `;
}
