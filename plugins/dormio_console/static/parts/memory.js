// A record as it appears away from the vault, and why it was recalled.
import { path } from "../lib/api.js";
import { date, excerpt, words } from "../lib/format.js";
import { useLoad, useSession } from "../lib/hooks.js";
import { html } from "../lib/preact.js";
import { link } from "../lib/route.js";
import { Badge, Kind } from "./basics.js";

const REASONS_SHOWN = 3;
const SIGNALS = {
  answer: "Answers a like question",
  conversation: "Related chat",
  date: "Right time",
  detail: "Has the detail",
  likeness: "Like other hits",
  nearby: "Near a match",
  replaces: "Newer value",
  shared_name: "Shares a name",
  speaker: "Right speaker",
  spreading: "Linked to a hit",
  stated: "Backed by a hit",
  true_then: "True at the time",
};
// What the record itself has in common with the question is named before what its surroundings add.
const DIRECT = ["keywords", "meaning"];
// These favour a record whatever was asked, so they do not say why it came up now.
const GENERAL = ["importance", "length", "substance"];

/** The signals that raised a hit. */
export function Why({ why }) {
  const raised = why.filter(({ signal, score }) => score >= 0 && !GENERAL.includes(signal));
  raised.sort((a, b) => DIRECT.includes(b.signal) - DIRECT.includes(a.signal) || b.score - a.score);
  return raised.slice(0, REASONS_SHOWN).map(
    ({ signal, score }) => html`
      <${Badge} tone="accent" title="The signal “${signal}” scored ${score}">
        ${Object.hasOwn(SIGNALS, signal) ? SIGNALS[signal] : words(signal)}
      <//>
    `,
  );
}

/** The part of a hit that matched. Spans count code points. */
export function passage({ record, spans }) {
  const [start, end] = spans?.[0] ?? [0];
  return start ? `…${[...record.text].slice(start, end).join("")}` : record.text || untexted(record);
}

function untexted({ metadata: { tool_calls } }) {
  return Array.isArray(tool_calls) ? `Called ${tool_calls.map((call) => call.name).join(", ")}` : "(no text)";
}

export const MemoryLink = ({ record, why, spans, outdated }) => html`
  <a class="memory-link" href=${link("vault", record.id)}>
    <span class="clamp" dir="auto">${excerpt(passage({ record, spans }), 300)}</span>
    <span class="meta">
      <${Kind} record=${record} />${record.speaker && html`<span>${record.speaker}</span>`}
      <span>${date(record.at)}</span>
      ${(outdated || record.until) && html`<${Badge} tone="warn">Since replaced<//>`}
    </span>
    ${why?.length > 0 && html`<span class="meta tight"><${Why} why=${why} /></span>`}
  </a>
`;

export function MemoryById({ id }) {
  const { api } = useSession();
  const { data, error } = useLoad(() => api.get(path`memories/${id}`), [id]);
  if (error) return html`<small>${error.status === 404 ? "A memory that is gone." : error.message}</small>`;
  return data && html`<${MemoryLink} record=${data} />`;
}
