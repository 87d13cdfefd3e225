// What a prompt would be told before a message that is typed here.
import {
  Badge, Button, count, date, excerpt, Field, html, link, Loaded, number, useDraft, useLoad, useSession, useState,
} from "./console.js";
import { origin } from "./items.js";

export function Briefing({ known }) {
  const [typed, setTyped] = useDraft("briefing", "");
  const [asked, setAsked] = useState(null);
  function ask(event) {
    event.preventDefault();
    setAsked(typed);
  }
  return html`
    <section class="card padded stack" aria-label="Briefing">
      <form class="trial" onSubmit=${ask}>
        <${Field} label="Try a message">
          <input dir="auto" autocomplete="off" placeholder="any ideas for dinner?" required value=${typed}
            onInput=${(event) => setTyped(event.target.value)} />
        <//>
        <${Button} type="submit" icon="eye">Show the briefing<//>
      </form>
      ${asked === null
        ? html`<small>See what the model would be told first. The message is not stored or answered.</small>`
        : html`<${Result} key=${asked} message=${asked} known=${known} onClose=${() => setAsked(null)} />`}
    </section>
  `;
}

function Result({ message, known, onClose }) {
  const { api } = useSession();
  const request = { message, max_tokens: Math.max(known.max_tokens, 1) };
  const state = useLoad(() => api.post("memory/briefing", request), [known]);
  function draw({ text, hits }) {
    const isRelevant = (hit) => hit.part === "relevant" || hit.also_relevant;
    const relevant = hits.filter(isRelevant);
    const others = (part) => hits.filter((hit) => hit.part === part && !isRelevant(hit));
    const absent = known.items.filter(({ record }) => !hits.some((hit) => hit.record.id === record.id));
    return html`
      <div class="inline spread">
        <p>
          Before <q dir="auto">${excerpt(message, 80)}</q> the model is told${" "}
          ${count(hits.length, "memory", "memories")}, within ${number(known.max_tokens)} tokens.
        </p>
        <${Button} kind="quiet" icon="x" label="Close the briefing" onClick=${onClose} />
      </div>
      <div class="stack tight">
        ${relevant.length
          ? html`<${Hits} title="Likely to bear on it" hits=${relevant} open />`
          : html`<p class="muted">Nothing that is known stands out for this message.</p>`}
        <${Hits} title="The rest of what every answer gets" hits=${others("standing")} />
        <${Hits} title="Added because there was room" hits=${others("background")} />
        ${text &&
        html`<details class="step"><summary>The exact text</summary><pre tabindex="0">${text}</pre></details>`}
      </div>
      ${absent.length > 0 && html`<${Why} request=${request} absent=${absent} />`}
    `;
  }
  return html`<${Loaded} state=${state}>${draw}<//>`;
}

const Hits = ({ title, hits, open }) =>
  hits.length > 0 &&
  html`<details class="step" open=${open}>
    <summary>${title} <small>${hits.length}</small></summary>
    <ul class="rows" aria-label=${title}>
      ${hits.map(
        ({ record, outdated }) => html`
          <li>
            <a class="row" href=${link("person", record.id)}>
              <span class="grow">
                <span dir="auto">${excerpt(record.text, 300)}</span>
                <span class="meta">
                  ${origin(record)}, ${date(record.at)}${outdated && html`<${Badge} tone="warn">Told as outdated<//>`}
                </span>
              </span>
            </a>
          </li>
        `,
      )}
    </ul>
  </details>`;

function Why({ request, absent }) {
  const { api } = useSession();
  const [id, setId] = useState("");
  const state = useLoad(async () => (id ? api.post("person/why", { ...request, id }) : null), [id]);
  return html`
    <${Field} label="Why is something left out?">
      <select value=${id} onChange=${(event) => setId(event.target.value)}>
        <option value="">Pick one of ${number(absent.length)}</option>
        ${absent.map(({ record }) => html`<option value=${record.id}>${excerpt(record.text, 90)}</option>`)}
      </select>
    <//>
    ${id && !state.loading && html`<${Loaded} state=${state}>${(why) => html`<p role="status">${why?.reason}</p>`}<//>`}
  `;
}
