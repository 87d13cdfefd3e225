import {
  Badge, Button, Choice, count, DraftDialog, Empty, Field, FormDialog, html, Inherited, Loaded, Page, path, Problem,
  toast, useAction, useDraft, useForm, useLoad, useSession, useState, When,
} from "./console.js";

const STATUSES = {
  draft: ["To review", "Nothing to review", "When the agent repeats a procedure that works, sleep drafts it here."],
  approved: ["Approved", "No approved skills", "The agent follows a skill only after you approve it."],
  rejected: ["Rejected", "No rejected skills", "A draft that you reject is kept here."],
};

const editable = ({ text, steps }) => ({ text, steps });

export default function Skills() {
  const { api } = useSession();
  const skills = useLoad(() => api.all("procedures", { status: "all" }));
  const [status, setStatus] = useDraft("skills shown", "draft"); // so that an unsaved edit is in view again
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
  const [deleting, setDeleting] = useState(false);
  const form = useForm(`skill ${skill.id}`);
  const action = useAction();
  const route = path`procedures/${skill.id}`;

  async function done(request, message) {
    await request;
    toast(message);
    onChange();
  }
  const post = (verb, message, body) => () => action.run(() => done(api.post(`${route}/${verb}`, body), message));
  const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
  async function save(_, { changes: { text, steps }, expected }) {
    await api.patch(route, { text, steps: steps === undefined ? null : lines(steps), expected });
    toast("Saved.");
  }
  const remove = () => done(api.delete(route).then(form.discard), "Deleted.");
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
          <${Button} kind="quiet" icon="trash-2" label="Delete" onClick=${() => setDeleting(true)} />
          <${Button} kind="quiet" icon="pencil" label="Edit" onClick=${() => form.open(editable(skill))} />
          ${skill.status !== "rejected" && html`<${Button} icon="x" onClick=${post("reject", "Rejected.")}>Reject<//>`}
          ${skill.status === "approved"
            ? html`<${Button} onClick=${toggle}>${skill.enabled ? "Switch off" : "Switch on"}<//>`
            : html`<${Button} kind="primary" icon="check" onClick=${post("approve", "Approved.")}>Approve<//>`}
        </div>`}
      </div>
      <${Problem} error=${action.error} />
      <${DraftDialog} form=${form} title="Edit the skill" submit="Save" onSubmit=${save}
        latest=${() => api.get(route).then(editable)} onClose=${onChange}>
        <${Field} label="Description">
          <textarea rows="3" dir="auto" required autofocus ...${form.field("text")} />
        <//>
        <${Field} label="Steps" hint="One on each line.">
          <textarea class="code" rows="4" ...${form.field("steps")} />
        <//>
      <//>
      ${deleting &&
      html`<${FormDialog} title="Delete this skill?" submit="Delete for good" danger onSubmit=${remove}
        onClose=${() => setDeleting(false)}><p>This cannot be undone.</p><//>`}
    </article>
  `;
}
