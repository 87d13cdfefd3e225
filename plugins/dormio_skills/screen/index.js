import {
  Badge, Button, Choice, count, Empty, Field, FormDialog, html, Inherited, Loaded, Page, path, Problem, toast,
  useAction, useLoad, useSession, useState, When,
} from "./console.js";

const STATUSES = {
  draft: ["To review", "Nothing to review", "When the agent repeats a procedure that works, sleep drafts it here."],
  approved: ["Approved", "No approved skills", "The agent follows a skill only after you approve it."],
  rejected: ["Rejected", "No rejected skills", "A draft that you reject is kept here."],
};

export default function Skills() {
  const { api } = useSession();
  const skills = useLoad(() => api.all("procedures", { status: "all" }));
  const [status, setStatus] = useState("draft");
  const having = (status) => skills.data?.filter((skill) => skill.status === status);
  const options = Object.entries(STATUSES).map(([name, [title]]) => [name, title, having(name)?.length]);
  const [, title, hint] = STATUSES[status];
  return html`
    <${Page} title="Skills" about="Procedures that the agent has learned. It uses only those that you approve.">
      <${Choice} label="Status" options=${options} value=${status} onChange=${setStatus} />
      <${Loaded} state=${{ ...skills, data: having(status) }}
        empty=${html`<${Empty} icon="wand-sparkles" title=${title}>${hint}<//>`}>
        ${(items) => items.map((skill) => html`<${Skill} key=${skill.id} skill=${skill} onChange=${skills.reload} />`)}
      <//>
    <//>
  `;
}

function Skill({ skill, onChange }) {
  const { api, me } = useSession();
  const [open, setOpen] = useState(null);
  const action = useAction();
  const route = path`procedures/${skill.id}`;
  const close = () => setOpen(null);

  async function done(request, message) {
    await request;
    toast(message);
    onChange();
  }
  const post = (verb, message, body) => () => action.run(() => done(api.post(`${route}/${verb}`, body), message));
  const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
  const save = ({ text, steps }) => done(api.patch(route, { text, steps: lines(steps) }), "Saved.");
  const toggle = post("toggle", skill.enabled ? "Switched off." : "Switched on.", { enabled: !skill.enabled });
  return html`
    <article class="card padded stack">
      <h2 class="text" dir="auto">${skill.text}</h2>
      ${skill.steps.length > 0 &&
      html`<ol class="steps" aria-label="Steps">${skill.steps.map((step) => html`<li><code>${step}</code></li>`)}</ol>`}
      ${skill.requests.slice(0, 3).map((request) => html`<q class="muted clamp" dir="auto">${request}</q>`)}
      <div class="filters spread">
        <span class="meta">
          ${skill.status === "approved" && !skill.enabled && html`<${Badge} tone="warn">Off<//>`}
          <${Inherited} scope=${skill.scope} />
          ${skill.successes > 0 && html`<span>Worked ${count(skill.successes, "time")}</span>`}
          <${When} time=${skill.at} />
        </span>
        ${skill.scope === me.scope &&
        html`<div class="actions">
          <${Button} kind="quiet" icon="trash-2" label="Delete" onClick=${() => setOpen("delete")} />
          <${Button} kind="quiet" icon="pencil" label="Edit" onClick=${() => setOpen("edit")} />
          ${skill.status !== "rejected" && html`<${Button} icon="x" onClick=${post("reject", "Rejected.")}>Reject<//>`}
          ${skill.status === "approved"
            ? html`<${Button} onClick=${toggle}>${skill.enabled ? "Switch off" : "Switch on"}<//>`
            : html`<${Button} kind="primary" icon="check" onClick=${post("approve", "Approved.")}>Approve<//>`}
        </div>`}
      </div>
      <${Problem} error=${action.error} />
      ${open === "edit" &&
      html`<${FormDialog} title="Edit the skill" submit="Save" onSubmit=${save} onClose=${close}>
        <${Field} label="Description">
          <textarea name="text" rows="3" dir="auto" required autofocus defaultValue=${skill.text} />
        <//>
        <${Field} label="Steps" hint="One on each line.">
          <textarea name="steps" class="code" rows="4" defaultValue=${skill.steps.join("\n")} />
        <//>
      <//>`}
      ${open === "delete" &&
      html`<${FormDialog} title="Delete this skill?" submit="Delete for good" danger onClose=${close}
        onSubmit=${() => done(api.delete(route), "Deleted.")}><p>This cannot be undone.</p><//>`}
    </article>
  `;
}
