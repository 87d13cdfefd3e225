import {
  Badge, Button, count, Empty, excerpt, html, Inherited, link, Loaded, Page, useForm, usePages, When, words,
} from "./console.js";
import { Create, NEW_NOTE } from "./create.js";
import { Note } from "./note.js";

export default ({ id }) => (id ? html`<${Note} key=${id} id=${id} />` : html`<${List} />`);

function List() {
  const notes = usePages("active-memories");
  const form = useForm("new active memory");
  const start = () => form.open(NEW_NOTE);
  const empty = html`
    <${Empty} icon="notebook-pen" title="No active memories yet"
      action=${html`<${Button} onClick=${start}>Browse the templates<//>`}>
      Start one for a project, a customer or a trip. You and the agent keep its sections up to date together.
    <//>
  `;
  return html`
    <${Page} title="Active memories" about="Structured notes on work in progress, which the agent reads and updates."
      actions=${html`<${Button} kind="primary" icon="plus" onClick=${start}>New active memory<//>`}>
      <${Loaded} state=${notes} empty=${empty}>
        ${(items) => html`
          <div class="tiles">${items.map((note) => html`<${Tile} key=${note.id} note=${note} />`)}</div>
        `}
      <//>
      ${form.isOpen && html`<${Create} form=${form} />`}
    <//>
  `;
}

function Tile({ note }) {
  const sections = Object.values(note.sections);
  const filled = sections.filter((section) => section.content);
  const opening = filled[0]?.content.slice(0, 400).replace(/\*\*|`|^\s*(#+|[-*>])\s/gm, "");
  return html`
    <a class="tile card" href=${link("active", note.id)}>
      <h2 dir="auto">${note.title}</h2>
      <p class="clamp muted grow" dir="auto">${excerpt(opening ?? "Nothing is written yet.", 200)}</p>
      <span class="meta">
        ${note.template && html`<${Badge} tone="accent">${words(note.template)}<//>`}
        <${Inherited} scope=${note.scope} />
        <span>${filled.length} of ${count(sections.length, "section")}</span>
        <${When} time=${note.updated_at} />
      </span>
    </a>
  `;
}
