// A run reads and writes one scope, so several scopes sleep one after another.
import {
  Badge, Button, count, Dialog, html, Icon, Meter, number, Problem, sum, useAction, useEffect, useRef, useSession,
  useState,
} from "./console.js";
import { Counts, hasFailed, total } from "./phases.js";
import { DryRun, Run } from "./run.js";

export const Outcome = ({ run }) => html`
  <span class="meta">
    ${total(run) ? html`<${Counts} phases=${run.phases} />` : "No changes"}
    ${hasFailed(run) && html`<${Badge} tone="bad">A phase failed<//>`}
    ${run.undone_at && html`<${Badge} tone="warn">Undone<//>`}
  </span>
`;

export function Several({ scopes, isDry, action, onRun, onClose }) {
  const { api } = useSession();
  const [runs, setRuns] = useState([]);
  const [open, setOpen] = useState(null);
  const work = useAction();
  const stopped = useRef(false);

  const proceed = () =>
    work.run(async () => {
      stopped.current = false;
      for (const scope of scopes.slice(runs.length)) {
        if (stopped.current) break;
        const run = await api.post("memory/consolidate", { dry_run: isDry }, { scope, max_changes: 0 });
        setRuns((runs) => [...runs, run]);
        if (scope === scopes[0]) onRun();
      }
    });
  const stop = () => (stopped.current = true);
  useEffect(() => {
    proceed();
    return stop;
  }, []);
  function undone() {
    setRuns((runs) => runs.map((run) => (run.run === open.run ? { ...run, undone_at: true } : run)));
    onRun();
  }

  const isDone = runs.length === scopes.length;
  const changes = count(sum(runs.map(total)), "change");
  const where = isDone ? count(scopes.length, "scope") : `${number(runs.length)} of ${count(scopes.length, "scope")}`;
  const row = (run) => html`
    <li key=${run.run}>
      <button class="row" onClick=${() => setOpen(run)}>
        <span class="grow"><b>${run.scope}</b><${Outcome} run=${run} /></span><${Icon} name="chevron-right" />
      </button>
    </li>
  `;
  const close = () => setOpen(null);
  return html`
    <${Dialog} title="${isDry ? "Dry run" : "Sleep"} with the scopes below" kind="drawer wide" onClose=${onClose}>
      <div class="filters spread">
        <p role="status">
          ${isDry ? `Sleep would make ${changes} in ${where}. Nothing has been changed.` : `${changes} in ${where}.`}
        </p>
        ${isDone ? action : html`<${Button} onClick=${work.busy ? stop : proceed}>${work.busy ? "Stop" : "Go on"}<//>`}
      </div>
      ${!isDone &&
      html`<${Meter} label="Scopes done" share=${runs.length / scopes.length} />
        <small>If you close this, the scope under way is finished and the rest are left.</small>`}
      <${Problem} error=${work.error} />
      ${runs.length > 0 && html`<ul class="rows card" aria-label="Scopes">${runs.map(row)}</ul>`}
      ${open &&
      (isDry
        ? html`<${DryRun} scope=${open.scope} onClose=${close} />`
        : html`<${Run} id=${open.run} scope=${open.scope} onUndone=${undone} onClose=${close} />`)}
    <//>
  `;
}
