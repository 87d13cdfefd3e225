import {
  Button, count, dateTime, Empty, go, html, Icon, link, Loaded, Notice, Page, Problem, toast, useAction, useLoad,
  usePages, useSession, useState,
} from "./console.js";
import { hasFailed, total } from "./phases.js";
import { DryRun, Run } from "./run.js";
import { Outcome, Several } from "./several.js";

export default function Sleep({ id }) {
  const { api, me } = useSession();
  const runs = usePages("memory/runs");
  const scopes = useLoad(() => api.all("tenants/me/scopes", {}, Infinity));
  const below = scopes.data?.filter((scope) => scope !== me.scope) ?? [];
  const [withBelow, setWithBelow] = useState(false);
  const [open, setOpen] = useState(null);
  const sleeping = useAction();
  const close = () => setOpen(null);

  function sleep() {
    if (withBelow) return setOpen("sleep");
    sleeping.run(async () => {
      close();
      const run = await api.post("memory/consolidate", { dry_run: false }, { max_changes: 0 });
      runs.reload();
      if (total(run) || hasFailed(run)) go("sleep", run.run);
      else toast(`There was nothing to tidy${below.length ? " here. The scopes below were left out" : ""}.`);
    });
  }
  const sleepNow = () => html`
    <${Button} kind="primary" icon="moon" busy=${sleeping.busy} onClick=${sleep}>Sleep now<//>
  `;
  const offer = () =>
    below.length > 0 &&
    html`<${Notice}>
      <p>${withBelow ? "Each scope gets a run of its own." : "A run here leaves out the scopes below this one."}</p>
      <label class="inline below">
        <input type="checkbox" checked=${withBelow} onChange=${(event) => setWithBelow(event.target.checked)} />
        Include the ${count(below.length, "scope")} below
      </label>
    <//>`;
  const empty = html`
    <${Empty} icon="moon" title="This scope has not slept yet">
      A dry run shows what would change, and changes nothing.
    <//>
  `;
  return html`
    <${Page} title="Sleep" about="Sleep merges, links and ages memories. Every run can be read, and undone."
      actions=${html`<${Button} icon="eye" onClick=${() => setOpen("dry")}>Dry run<//>${sleepNow()}`}>
      ${offer()}
      <${Problem} error=${sleeping.error ?? scopes.error} />
      <${Loaded} state=${runs} empty=${empty}>
        ${(items) => html`
          <ul class="rows card" aria-label="Runs">${items.map((run) => html`<${Row} run=${run} />`)}</ul>
        `}
      <//>
      ${open &&
      (withBelow
        ? html`<${Several} key=${open} scopes=${[me.scope, ...below]} isDry=${open === "dry"} onRun=${runs.reload}
            action=${open === "dry" && sleepNow()} onClose=${close} />`
        : html`<${DryRun} scope=${me.scope} action=${html`${sleepNow()}${offer()}`} onClose=${close} />`)}
      ${id &&
      html`<${Run} key=${id} id=${id} scope=${me.scope} onUndone=${runs.reload} onClose=${() => go("sleep")} />`}
    <//>
  `;
}

const Row = ({ run }) => html`
  <li>
    <a class="row" href=${link("sleep", run.run)}>
      <span class="grow"><b>${run.nap ? "Nap" : "Deep sleep"} · ${dateTime(run.at)}</b><${Outcome} run=${run} /></span>
      <${Icon} name="chevron-right" />
    </a>
  </li>
`;
