// One question and its reply, with what memory did beside it.
import { dateTime, percent, sentence, words } from "../../lib/format.js";
import { html, useState } from "../../lib/preact.js";
import { Badge, Button, Icon, Json, Notice } from "../../parts/basics.js";
import { Markdown } from "../../parts/markdown.js";
import { MemoryById, MemoryLink } from "../../parts/memory.js";
import { Pause } from "./pause.js";

// On a narrow screen the margin comes below the reply, and must not push it out of sight.
const HITS_SHOWN = matchMedia("(max-width: 1100px)").matches ? 0 : 2;
const TONES = { ok: "good", running: "accent", error: "bad", denied: "bad", rejected: "warn" };
const STOPS = {
  refused: "The reply was withheld",
  step_limit: "The turn ran out of steps",
  length: "The reply was cut off",
  model_refusal: "The model declined",
  content_filter: "The provider's filter stopped the reply",
};
const OUTCOMES = { observed: "Left in the reply", revised: "The reply was rewritten", refused: STOPS.refused };
const SITTING_MS = 15 * 60_000;

export const hasMargin = (turn) => turn.explained || turn.findings.length > 0;

export function Turn({ turn, previous, opener, onAnswer, onRetry }) {
  const waiting = new Set(turn.pauses.map((pause) => pause.call_id));
  const parts = turn.parts.filter((part) => !waiting.has(part.id));
  return html`
    <article class="turn">
      <div class="exchange">
        ${turn.question && html`<${Question} ...${turn.question} before=${previous?.question} opener=${opener} />`}
        ${STOPS[turn.stopped] && html`<div><${Badge} tone="warn">${STOPS[turn.stopped]}<//></div>`}
        ${parts.map((part) => html`<${Part} part=${part} />`)}
        ${turn.pauses.map(
          (pause) => html`<${Pause} key=${pause.call_id} pause=${pause} busy=${turn.busy} onAnswer=${onAnswer} />`,
        )}
        ${turn.busy && html`<span class="typing" role="img" aria-label="Writing"><i /><i /><i /></span>`}
        ${turn.busy && turn.isStopping && parts.some(({ status }) => status === "running") &&
        html`<${Notice}>Stopping. A tool that has begun finishes first, so that you know what it did.<//>`}
        ${turn.unsaved && html`<div class="reply muted"><${Markdown} text=${turn.unsaved} /></div>`}
        ${!turn.busy && html`<${Ending} turn=${turn} onRetry=${onRetry} />`}
      </div>
      ${hasMargin(turn) && html`<${Margin} turn=${turn} />`}
    </article>
  `;
}

/** Why a turn has no reply. Only the last turn has `onRetry`. */
function Ending({ turn: { error, isCancelled, isUnanswered, unsaved, pauses }, onRetry }) {
  const mayRetry = onRetry && isUnanswered && !pauses.length;
  if (!(error || isCancelled || mayRetry)) return null;
  const why = error ? sentence(error.message) : isCancelled ? "You stopped this reply." : "There is no reply.";
  return html`
    <${Notice} tone=${error ? "bad" : ""}>
      <div class="filters spread">
        <span>${why} Your message is stored${unsaved && ", and the unfinished reply is not"}.</span>
        ${mayRetry && html`<${Button} icon="refresh-cw" onClick=${onRetry}>Retry<//>`}
      </div>
    <//>
  `;
}

/** The time is given where a sitting begins. Anyone but `opener`, who spoke first, stands on the other side. */
function Question({ text, speaker, at, before, opener }) {
  const isLater = !before || new Date(at) - new Date(before.at) > SITTING_MS;
  const caption = [speaker, isLater && dateTime(at)].filter(Boolean).join(" · ");
  return html`
    <div class="asked ${speaker && speaker !== opener ? "other" : ""}">
      ${caption && html`<small>${caption}</small>`}
      <p class="question text" dir="auto">${text}</p>
    </div>
  `;
}

function Part({ part }) {
  if (part.type === "text") return html`<div class="reply"><${Markdown} text=${part.text} /></div>`;
  if (part.type === "reasoning") {
    return html`<details class="step"><summary>Reasoning</summary><p class="text muted">${part.text}</p></details>`;
  }
  return html`
    <details class="step">
      <summary>
        <${Icon} name="wrench" /><code>${part.name}</code>
        <${Badge} tone=${TONES[part.status]}>${words(String(part.status ?? "no result"))}<//>
        ${part.status === "running" && html`<small class="line">${part.progress}</small>`}
      </summary>
      ${part.args && html`<${Json} value=${part.args} />`}
      ${part.result && html`<pre tabindex="0">${part.result}</pre>`}
    </details>
  `;
}

function Margin({ turn: { recalled, learned, refused, findings, explained } }) {
  const [all, setAll] = useState(false);
  return html`
    <aside class="margin">
      ${findings.length > 0 &&
      html`<section aria-label="Possible fabrication" class="doubt">
        <h3><${Icon} name="triangle-alert" />Possible fabrication</h3>
        ${findings.map((finding) => html`<${Finding} ...${finding} />`)}
      </section>`}
      ${explained &&
      html`<section aria-label="Recalled">
        <h3><${Icon} name="history" />Recalled <small>${recalled.length || "nothing"}</small></h3>
        ${(all ? recalled : recalled.slice(0, HITS_SHOWN)).map((hit) => html`<${MemoryLink} ...${hit} />`)}
        ${recalled.length > HITS_SHOWN &&
        html`<button class="link" aria-expanded=${all} onClick=${() => setAll(!all)}>
          ${all ? "Show fewer" : `Show all ${recalled.length}`}
        </button>`}
      </section>`}
      ${learned.length + refused.length > 0 &&
      html`<section aria-label="Learned">
        <h3><${Icon} name="sparkles" />Learned <small>${learned.length}</small></h3>
        ${learned.map((record) =>
          record.kind ? html`<${MemoryLink} record=${record} />` : html`<${MemoryById} id=${record.id} />`,
        )}
        ${refused.map((reason) => html`<small>Not stored: ${reason}</small>`)}
      </section>`}
    </aside>
  `;
}

const Finding = ({ kind, text, reason, confidence, action }) => html`
  <div class="finding">
    ${text && html`<q dir="auto">${text}</q>`}
    ${reason && html`<p>${words(reason)}</p>`}
    <small>${[words(kind), confidence && percent(confidence), OUTCOMES[action]].filter(Boolean).join(" · ")}</small>
  </div>
`;
