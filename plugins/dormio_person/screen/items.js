// What is known, a row each: where it came from, what it replaced, and whether every answer gets it.
import { Badge, Button, count, date, excerpt, html, Inherited, link, useSession, useState } from "./console.js";

const FIRST = 5;
const MORE = 50;
const STANDS = { chosen: "Chosen", instruction: "Instruction", safety: "Safety", profile: "Who they are" };
const SOURCES = { assistant: "the assistant", tool: "a tool", document: "a document", derived: "other memories" };

export function origin({ source, speaker, derived_from, kind, metadata }) {
  if (metadata.edited_at) return "Edited";
  if (source !== "user") return `From ${SOURCES[source]}`;
  if (!derived_from.length && kind !== "message") return "Added directly";
  const quoted = kind === "statement" || kind === "message";
  if (speaker) return quoted ? `Said by ${speaker}` : `From what ${speaker} said`;
  return quoted ? "In their own words" : "From what they said";
}

export function Items({ title, items, first = FIRST, onAlways }) {
  const [shown, setShown] = useState(first);
  const left = items.length - shown;
  return html`
    <ul class="rows card" aria-label=${title}>
      ${items.slice(0, shown).map((item) => html`<${Item} key=${item.record.id} ...${item} onAlways=${onAlways} />`)}
    </ul>
    ${left > 0 &&
    html`<button class="link" onClick=${() => setShown(shown + MORE)}>
      Show ${left > MORE ? `${MORE} more of ${left}` : `${left} more`}
    </button>`}
  `;
}

function Item({ record, stands, outdated, later, earlier, onAlways }) {
  const { me } = useSession();
  const isMarked = record.pinned || record.metadata.always === true;
  const isOn = Boolean(stands) || isMarked;
  const mayChoose = record.scope === me.scope && (record.source === "user" || isMarked);
  const obstacle = record.source === "user" ? "there is no room" : "only the person’s own word can stand";
  return html`
    <li class="known">
      <a class="row" href=${link("person", record.id)}>
        <span class="grow">
          <span class=${outdated ? "muted" : ""} dir="auto">${excerpt(record.text, 400)}</span>
          ${later && html`<small dir="auto">Later: ${excerpt(later.text, 160)}</small>`}
          ${earlier.length > 0 &&
          html`<small dir="auto">
            Until ${date(earlier[0].until)}: ${excerpt(earlier[0].text, 160)}
            ${earlier.length > 1 && ` (and ${count(earlier.length - 1, "earlier value")})`}
          </small>`}
          <span class="meta">
            ${stands && html`<${Badge} tone="accent">${STANDS[stands] ?? "May update another"}<//>`}
            ${outdated && html`<${Badge} tone="warn">Probably outdated<//>`}
            ${isMarked && !stands && html`<${Badge} tone="warn">Marked for every answer, but ${obstacle}<//>`}
            ${record.subject && html`<span>About ${record.subject}</span>`}
            <span>${origin(record)}, ${date(record.at)}</span>
            <${Inherited} scope=${record.scope} />
          </span>
        </span>
      </a>
      ${mayChoose &&
      html`<${Button} kind="quiet" icon=${isOn ? "pin-off" : "pin"} onClick=${() => onAlways(record, !isOn)}
        label=${isOn ? "Take out of every answer" : "Give to every answer"} />`}
    </li>
  `;
}
