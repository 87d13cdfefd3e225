import {
  Badge, Button, dateTime, DraftDialog, Empty, Field, html, Icon, Inherited, Loaded, Page, path, Problem, timezone,
  toast, useAction, useForm, usePages, useRefresh, useSession, useState, words,
} from "./console.js";

const TONES = { due: "warn", completed: "good" };
const HOUR_MS = 3_600_000;
const NEW_REMINDER = { text: "", due: "", repeat: "", condition: "" };

/** Until the next one falls due; and not long, since a chat may set one or bring its topic up. */
function millisecondsFresh(reminders = []) {
  const coming = reminders.filter(({ status, due }) => status === "pending" && due);
  return Math.max(1000, Math.min(30_000, ...coming.map(({ due }) => new Date(due) - Date.now())));
}

export default function Reminders() {
  const [finished, setFinished] = useState(false);
  const form = useForm("new reminder");
  const reminders = usePages("reminders", { finished });
  useRefresh(reminders, millisecondsFresh(reminders.data));
  const empty = html`
    <${Empty} icon="bell" title="No reminders">Add one, or ask in the chat: “Remind me to call Ana on Friday.”<//>
  `;
  return html`
    <${Page} title="Reminders" about="What the agent will bring up, at a time or when a topic comes up."
      actions=${html`<${Button} kind="primary" icon="plus" onClick=${() => form.open(NEW_REMINDER)}>New reminder<//>`}>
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
      <${Add} form=${form} onAdded=${reminders.reload} />
    <//>
  `;
}

function Reminder({ reminder, onChange }) {
  const { api, me } = useSession();
  const { id, text, status, due, condition, repeat, snoozed_until, scope } = reminder;
  const action = useAction();
  const post = (verb, message, body) =>
    action.run(async () => {
      toast(message(await api.post(path`reminders/${id}/${verb}`, body)));
      onChange();
    });
  const completed = (next) => (repeat && next.due ? `Done. The next is on ${dateTime(next.due)}.` : "Done.");
  const complete = () => post("complete", completed, { due });
  const snooze = () => post("snooze", () => "Snoozed for an hour.", { until: new Date(Date.now() + HOUR_MS) });
  return html`
    <li class="row wrapping">
      <span class="grow">
        <span class="text" dir="auto">${text}</span>
        <span class="meta">
          <${Badge} tone=${TONES[status]}>${words(status)}<//>
          ${due && html`<span><${Icon} name="clock" /> ${dateTime(due)}</span>`}
          ${repeat && html`<span><${Icon} name="repeat" /> ${repeat}</span>`}
          ${condition && html`<span><${Icon} name="message-square" /> When “${condition}” comes up</span>`}
          ${new Date(snoozed_until) > Date.now() && html`<span>Snoozed until ${dateTime(snoozed_until)}</span>`}
          <${Inherited} scope=${scope} />
        </span>
        <${Problem} error=${action.error} />
      </span>
      ${scope === me.scope && (status === "pending" || status === "due") &&
      html`<span class="actions">
        <${Button} kind="quiet" onClick=${() => post("cancel", () => "Cancelled.")}>Cancel<//>
        ${status === "due" && html`<${Button} icon="clock" onClick=${snooze}>Snooze<//>`}
        <${Button} icon="check" onClick=${complete}>Done<//>
      </span>`}
    </li>
  `;
}

function Add({ form, onAdded }) {
  const { api } = useSession();
  async function add(fields, { id }) {
    const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value.trim()));
    await api.post("reminders", { ...given, id, timezone: timezone() });
    toast("The reminder is set.");
    onAdded();
  }
  return html`
    <${DraftDialog} form=${form} title="New reminder" submit="Set reminder" onSubmit=${add}>
      <${Field} label="Remind me to">
        <input dir="auto" required autofocus autocomplete="off" ...${form.field("text")} />
      <//>
      <div class="pair">
        <${Field} label="Time"><input type="datetime-local" ...${form.field("due")} /><//>
        <${Field} label="Repeat">
          <input placeholder="daily, every 2 weeks" autocomplete="off" ...${form.field("repeat")} />
        <//>
      </div>
      <${Field} label="Or when this comes up" hint="Give a time, a topic, or both for whichever comes first.">
        <input placeholder="the Lisbon trip" autocomplete="off" ...${form.field("condition")} />
      <//>
    <//>
  `;
}
