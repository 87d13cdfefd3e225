import {
  Badge, Button, dateTime, Empty, Field, FormDialog, html, Icon, Inherited, Loaded, Page, path, Problem, toast,
  useAction, usePages, useSession, useState, words,
} from "./console.js";

const TONES = { due: "warn", completed: "good" };
const HOUR_MS = 3_600_000;

export default function Reminders() {
  const [finished, setFinished] = useState(false);
  const [adding, setAdding] = useState(false);
  const reminders = usePages("reminders", { finished });
  const empty = html`
    <${Empty} icon="bell" title="No reminders">Add one, or ask in the chat: “Remind me to call Ana on Friday.”<//>
  `;
  return html`
    <${Page} title="Reminders" about="What the agent will bring up, at a time or when a topic comes up."
      actions=${html`<${Button} kind="primary" icon="plus" onClick=${() => setAdding(true)}>New reminder<//>`}>
      <label class="inline">
        <input type="checkbox" checked=${finished} onChange=${(event) => setFinished(event.target.checked)} />
        Include finished
      </label>
      <${Loaded} state=${reminders} empty=${empty}>
        ${(items) => html`
          <ul class="rows card" aria-label="Reminders">
            ${items.map((item) => html`<${Reminder} key=${item.id} reminder=${item} onChange=${reminders.reload} />`)}
          </ul>
        `}
      <//>
      ${adding && html`<${Add} onAdded=${reminders.reload} onClose=${() => setAdding(false)} />`}
    <//>
  `;
}

function Reminder({ reminder, onChange }) {
  const { api, me } = useSession();
  const { id, text, status, due, condition, repeat, snoozed_until, scope } = reminder;
  const action = useAction();
  const post = (verb, message, body) =>
    action.run(async () => {
      await api.post(path`reminders/${id}/${verb}`, body);
      toast(message);
      onChange();
    });
  const snooze = () => post("snooze", "Snoozed for an hour.", { until: new Date(Date.now() + HOUR_MS) });
  return html`
    <li class="row wrapping">
      <span class="grow">
        <span class="text" dir="auto">${text}</span>
        <span class="meta">
          <${Badge} tone=${TONES[status]}>${words(status)}<//>
          ${due && html`<span><${Icon} name="clock" /> ${dateTime(due)}</span>`}
          ${repeat && html`<span><${Icon} name="repeat" /> ${repeat}</span>`}
          ${condition && html`<span><${Icon} name="message-square" /> ${condition}</span>`}
          ${new Date(snoozed_until) > Date.now() && html`<span>Snoozed until ${dateTime(snoozed_until)}</span>`}
          <${Inherited} scope=${scope} />
        </span>
        <${Problem} error=${action.error} />
      </span>
      ${scope === me.scope && (status === "pending" || status === "due") &&
      html`<span class="actions">
        <${Button} kind="quiet" onClick=${() => post("cancel", "Cancelled.")}>Cancel<//>
        ${status === "due" && html`<${Button} icon="clock" onClick=${snooze}>Snooze<//>`}
        <${Button} icon="check" onClick=${() => post("complete", "Done.")}>Done<//>
      </span>`}
    </li>
  `;
}

function Add({ onAdded, onClose }) {
  const { api } = useSession();
  async function add(fields) {
    const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value.trim()));
    await api.post("reminders", { ...given, timezone: Intl.DateTimeFormat().resolvedOptions().timeZone });
    toast("The reminder is set.");
    onAdded();
  }
  return html`
    <${FormDialog} title="New reminder" submit="Set reminder" onSubmit=${add} onClose=${onClose}>
      <${Field} label="Remind me to"><input name="text" dir="auto" required autofocus autocomplete="off" /><//>
      <div class="pair">
        <${Field} label="Time"><input name="due" type="datetime-local" /><//>
        <${Field} label="Repeat"><input name="repeat" placeholder="daily, every 2 weeks" autocomplete="off" /><//>
      </div>
      <${Field} label="Or when this comes up" hint="Give a time, a topic, or both for whichever comes first.">
        <input name="condition" placeholder="the Lisbon trip" autocomplete="off" />
      <//>
    <//>
  `;
}
