import {
  Badge, Button, count, dateTime, Dialog, duration, Empty, FormDialog, go, html, Icon, link, Loaded, Notice, number,
  Page, path, Problem, relationName, sum, toast, useAction, useLoad, usePages, useSession, useState, words,
} from "./console.js";

const TONES = { added: "good", linked: "accent", deleted: "bad", forgotten: "bad", unlinked: "warn" };
const changesOf = (phase) => sum(Object.values(phase.counts));
const total = (run) => sum(run.phases.map(changesOf));

export default function Sleep({ id }) {
  const { api } = useSession();
  const runs = usePages("memory/runs");
  const [preview, setPreview] = useState(null);
  const [rehearsal, sleeping] = [useAction(), useAction()];

  const rehearse = () => rehearsal.run(async () => setPreview(await api.post("memory/consolidate", { dry_run: true })));
  const sleep = () =>
    sleeping.run(async () => {
      setPreview(null);
      const run = await api.post("memory/consolidate", { dry_run: false });
      runs.reload();
      if (total(run) || run.phases.some((phase) => phase.error)) go("sleep", run.run);
      else toast("There was nothing to tidy.");
    });
  const sleepNow = () => html`
    <${Button} kind="primary" icon="moon" busy=${sleeping.busy} onClick=${sleep}>Sleep now<//>
  `;
  const empty = html`
    <${Empty} icon="moon" title="This scope has not slept yet">
      A dry run shows what would change, and changes nothing.
    <//>
  `;
  return html`
    <${Page} title="Sleep" about="Sleep merges, links and ages memories. Every run can be read, and undone."
      actions=${html`<${Button} icon="eye" busy=${rehearsal.busy} onClick=${rehearse}>Dry run<//>${sleepNow()}`}>
      <${Problem} error=${rehearsal.error ?? sleeping.error} />
      <${Loaded} state=${runs} empty=${empty}>
        ${(items) => html`
          <ul class="rows card" aria-label="Runs">${items.map((run) => html`<${Row} run=${run} />`)}</ul>
        `}
      <//>
      ${preview &&
      html`<${Dialog} title="Dry run" kind="drawer wide" onClose=${() => setPreview(null)}>
        <div class="filters spread">
          <p>Sleep would make ${count(total(preview), "change")}. Nothing has been changed.</p>
          ${sleepNow()}
        </div>
        <${Phases} run=${preview} />
      <//>`}
      ${id && html`<${Run} key=${id} id=${id} onUndone=${runs.reload} />`}
    <//>
  `;
}

function Counts({ phases }) {
  const totals = {};
  for (const [action, times] of phases.flatMap((phase) => Object.entries(phase.counts))) {
    totals[action] = (totals[action] ?? 0) + times;
  }
  return Object.entries(totals).map(([action, n]) => html`<${Badge} tone=${TONES[action]}>${number(n)} ${action}<//>`);
}

const Row = ({ run }) => html`
  <li>
    <a class="row" href=${link("sleep", run.run)}>
      <span class="grow">
        <b>${run.nap ? "Nap" : "Deep sleep"} · ${dateTime(run.at)}</b>
        <span class="meta">
          ${total(run) ? html`<${Counts} phases=${run.phases} />` : "No changes"}
          ${run.phases.some((phase) => phase.error) && html`<${Badge} tone="bad">A phase failed<//>`}
        </span>
      </span>
      ${run.undone_at && html`<${Badge} tone="warn">Undone<//>`}
      <${Icon} name="chevron-right" />
    </a>
  </li>
`;

function Run({ id, onUndone }) {
  const { api } = useSession();
  const state = useLoad(() => api.get(path`memory/runs/${id}`));
  const [asking, setAsking] = useState(false);
  async function undo() {
    const { reverted, kept } = await api.post(path`memory/runs/${id}/undo`);
    toast(`Undid ${count(reverted, "change")}${kept ? `, and kept ${number(kept)} edited or forgotten since` : ""}.`);
    state.reload();
    onUndone();
  }
  const draw = (run) => html`
    <div class="filters spread">
      <p>${count(total(run), "change")} on ${dateTime(run.at)}.</p>
      ${!run.undone_at && total(run) > 0 && html`<${Button} icon="undo-2" onClick=${() => setAsking(true)}>Undo<//>`}
    </div>
    ${run.undone_at && html`<${Notice}>This run was undone on ${dateTime(run.undone_at)}.<//>`}
    <${Phases} run=${run} />
  `;
  return html`
    <${Dialog} title="Sleep run" kind="drawer wide" onClose=${() => go("sleep")}>
      <${Loaded} state=${state}>${draw}<//>
      ${asking &&
      html`<${FormDialog} title="Undo this run?" submit="Undo the run" onSubmit=${undo}
        onClose=${() => setAsking(false)}>
        <p>Its changes are reversed. What has been edited or forgotten since stays as it is now.</p>
      <//>`}
    <//>
  `;
}

function Phases({ run }) {
  const busy = run.phases.filter((phase) => changesOf(phase) || phase.error);
  const idle = run.phases.filter((phase) => !busy.includes(phase)).map((phase) => words(phase.name).toLowerCase());
  return html`
    ${busy.map((phase) => html`<${Phase} key=${phase.name} phase=${phase} />`)}
    ${idle.length > 0 && html`<small>Nothing to do in: ${idle.join(", ")}.</small>`}
  `;
}

/** A link's relation is set apart from the two memories that it joins. */
function Description({ text }) {
  const [, source, relation, target] = text.match(/^(".*") ([A-Z_]+) (".*")$/) ?? [];
  if (!relation) return html`<span>${text}</span>`;
  return html`<span>${source} <span class="relation">${relationName(relation)}</span> ${target}</span>`;
}

function Phase({ phase }) {
  const unlisted = changesOf(phase) - phase.changes.length;
  return html`
    <details class="step" open=${phase.changes.length <= 12}>
      <summary>
        <b class="grow">${words(phase.name)}</b><${Counts} phases=${[phase]} /><small>${duration(phase.seconds)}</small>
      </summary>
      ${phase.reason && html`<p class="muted">${words(phase.reason)}</p>`}
      <${Problem} error=${phase.error && { message: phase.error }} />
      <ul class="changes">
        ${phase.changes.map(
          ({ action, description }) => html`
            <li>
              <${Badge} tone=${TONES[action]}>${words(action)}<//>
              <${Description} text=${description.replace(`${action} `, "")} />
            </li>
          `,
        )}
      </ul>
      ${unlisted > 0 && html`<small>And ${number(unlisted)} more.</small>`}
    </details>
  `;
}
