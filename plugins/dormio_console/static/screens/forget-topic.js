// Forgetting by topic: a preview, and then only the records that are ticked.
import { useDraft } from "../lib/drafts.js";
import { count, date, excerpt } from "../lib/format.js";
import { useAction, useSession } from "../lib/hooks.js";
import { html, useState } from "../lib/preact.js";
import { Button, Field, Kind, Notice, Problem } from "../parts/basics.js";
import { FormDialog } from "../parts/dialog.js";
import { passage } from "../parts/memory.js";

export function ForgetTopic() {
  const { api } = useSession();
  const looking = useAction();
  const [topic, setTopic] = useDraft("topic to forget", "");
  const [found, setFound] = useState(null);
  const [outcome, setOutcome] = useState(null);

  function look(event) {
    event.preventDefault();
    looking.run(async () => {
      const preview = await api.post("memories/forget/preview", { topic });
      const any = preview.sure.length + preview.doubtful.length > 0;
      setFound(any ? { topic, ...preview } : null);
      setOutcome(any ? null : "Nothing is stored about that.");
    });
  }
  async function forget(ids) {
    const { forgotten } = await api.post("memories/forget/confirm", { topic: found.topic, ids });
    setTopic("");
    setOutcome(`Deleted or cut ${count(forgotten.length, "record")}.`);
  }
  return html`
    <section class="card padded stack">
      <h2>Forget a topic</h2>
      <form class="stack" onSubmit=${look}>
        <${Field} label="What should be forgotten?" hint="In this scope only. You see what would go before anything does.">
          <input required maxlength="256" autocomplete="off" dir="auto" placeholder="my divorce" value=${topic}
            onInput=${(event) => setTopic(event.target.value)} />
        <//>
        <${Problem} error=${looking.error} />
        <div role="status">${outcome && html`<${Notice}>${outcome}<//>`}</div>
        <div><${Button} type="submit" icon="search" busy=${looking.busy}>Preview<//></div>
      </form>
      ${found && html`<${Preview} ...${found} onSubmit=${forget} onClose=${() => setFound(null)} />`}
    </section>
  `;
}

function Preview({ sure, along, doubtful, onSubmit, onClose }) {
  const [ids, setIds] = useState(sure.map((record) => record.id));
  const toggle = (id) => setIds(ids.includes(id) ? ids.filter((other) => other !== id) : [...ids, id]);
  const group = (title, records, choosable) =>
    records.length > 0 &&
    html`
      <h3>${title}</h3>
      <div class="card rows" role="group" aria-label=${title}>
        ${records.map(
          (record) => html`
            <label class="row" key=${record.id}>
              ${choosable &&
              html`<input type="checkbox" checked=${ids.includes(record.id)} onChange=${() => toggle(record.id)} />`}
              <span class="grow">
                <span dir="auto">${excerpt(passage({ record }), 300)}</span>
                <span class="meta"><${Kind} record=${record} /><span>${date(record.at)}</span></span>
              </span>
            </label>
          `,
        )}
      </div>
    `;
  return html`
    <${FormDialog} danger title="Forget these?" submit="Forget ${count(ids.length, "record")} for good"
      disabled=${ids.length === 0} onSubmit=${() => onSubmit(ids)} onClose=${onClose}>
      <p class="muted">A message loses only its sentences on the topic. This cannot be undone.</p>
      ${group("Surely about it", sure, true)} ${group("Goes with those", along, false)}
      ${group("May be about it", doubtful, true)}
    <//>
  `;
}
