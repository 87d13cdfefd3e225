import {
  Button, count, DraftDialog, Empty, Field, go, html, link, Loaded, MemoryDetail, Notice, Page, path, Problem, toast,
  useAction, useForm, useLoad, useSession, useState,
} from "./console.js";
import { Briefing } from "./briefing.js";
import { Items } from "./items.js";

export default function Person({ id }) {
  const { api, me } = useSession();
  const state = useLoad(() => api.get("person"));
  const form = useForm("person");
  const add = () => html`
    <${Button} kind="primary" icon="plus" onClick=${() => form.open({ text: "", always: true })}>Add<//>
  `;
  const draw = (known) =>
    known.items.length
      ? html`<${Briefing} known=${known} /><${Knowledge} known=${known} onChange=${state.reload} />`
      : html`<${Empty} icon="user" title="Nothing is known of this person yet">
          What they tell of themselves in a <a href=${link("chat")}>chat</a> appears here, and so does what you
          ${" "}<a href=${link("vault")}>import</a> or add. Each person has a scope of their own; the menu switches it.
        <//>`;
  return html`
    <${Page} title="Person" actions=${add()}
      about="What Dormio knows in ${me.scope}. Open a memory to see its source, edit it or forget it.">
      <${Loaded} state=${state}>${draw}<//>
      <${Add} form=${form} onAdded=${state.reload} />
      ${id && html`<${MemoryDetail} id=${id} onChange=${state.reload} onClose=${() => go("person")} />`}
    <//>
  `;
}

function Add({ form, onAdded }) {
  const { api } = useSession();
  async function add({ text, always }) {
    const record = await api.post("memories/semantic", { text, always: always || null });
    // If it was known already, that record comes back as it was.
    if (always && !record.metadata.always) await api.patch(path`memories/${record.id}`, { always });
    toast("Remembered.");
    onAdded();
  }
  return html`
    <${DraftDialog} form=${form} title="Add a fact or an instruction" submit="Remember" onSubmit=${add}>
      <${Field} label="Text">
        <textarea rows="3" dir="auto" placeholder="Answer in metric units" required autofocus
          ...${form.field("text")} />
      <//>
      <label class="inline">
        <input type="checkbox" checked=${form.values.always}
          onChange=${(event) => form.set({ always: event.target.checked })} />Give it to every answer
      </label>
    <//>
  `;
}

const STANDING_ORDER = ["chosen", "instruction", "safety", "profile"];
const rank = ({ stands }) => (STANDING_ORDER.includes(stands) ? STANDING_ORDER.indexOf(stands) : STANDING_ORDER.length);
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function Knowledge({ known, onChange }) {
  const { api } = useSession();
  const [search, setSearch] = useState("");
  const action = useAction();
  const setAlways = (record, always) =>
    action.run(async () => {
      await api.patch(path`memories/${record.id}`, always ? { always } : { always, pinned: false });
      toast(always ? "Marked for every answer." : "An answer now gets it only when it bears on the message.");
      onChange();
    });

  const sought = folded(search).split(/\s+/).filter(Boolean);
  const matches = ({ record }) =>
    sought.every((word) => folded(`${record.subject ?? ""} ${record.text}`).includes(word));
  const items = known.items.filter(matches);
  const standing = items.filter((item) => item.stands).sort((a, b) => rank(a) - rank(b));
  const topics = known.topics
    .map((topic) => [topic, items.filter((item) => !item.stands && item.topic === topic)])
    .filter(([, each]) => each.length);
  return html`
    <input type="search" aria-label="Find in what is known" aria-keyshortcuts="/" value=${search}
      placeholder="Find in ${count(known.items.length, "memory", "memories")}"
      onInput=${(event) => setSearch(event.target.value)} />
    <${Problem} error=${action.error} />
    ${!items.length && html`<${Notice}>Nothing that is known has those words.<//>`}
    ${(standing.length > 0 || !sought.length) &&
    html`<section class="stack tight">
      <h2>In every answer</h2>
      <p class="muted">
        ${standing.length
          ? "Every answer gets these, whatever is asked. The pin beside a memory puts it here, or takes it out."
          : "Nothing yet. Standing instructions, matters of safety and who the person is would go here."}
      </p>
      ${standing.length > 0 &&
      html`<${Items} title="In every answer" items=${standing} first=${Infinity} onAlways=${setAlways} />`}
    </section>`}
    ${topics.length > 0 &&
    html`<section class="stack tight">
      <h2>The rest, by topic</h2>
      <p class="muted">An answer gets those that bear on its message. The topics are a guess, and affect no answer.</p>
      ${topics.map(
        ([topic, each]) => html`
          <h3 class="topic">${topic} <small>${each.length}</small></h3>
          <${Items} key=${topic} title=${topic} items=${each} onAlways=${setAlways} />
        `,
      )}
    </section>`}
    ${known.more &&
    html`<${Notice}>These are the latest. Older ones are in the <a href=${link("vault")}>vault</a>.<//>`}
  `;
}
