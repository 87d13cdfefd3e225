// A tool call that waits: for approval, or for an answer that only the person can give.
import { useDraft } from "../../lib/drafts.js";
import { useAction, useSession } from "../../lib/hooks.js";
import { html } from "../../lib/preact.js";
import { Button, Facts, Field, Icon, Problem, When } from "../../parts/basics.js";

const shown = (value) => (typeof value === "string" ? value || '""' : JSON.stringify(value, null, 2));

export function Pause({ pause, busy, onAnswer }) {
  const action = useAction();
  const [typed, setTyped] = useDraft(`pause ${pause.call_id} ${pause.expires_at}`);
  const approval = pause.kind === "approval";
  const Form = approval ? Approval : Question;
  const title = approval ? "Approval needed" : "An answer is needed";
  // `fields` is a function, so that its complaint about what was typed is shown like the server's.
  const answer = (answer, fields = () => ({})) =>
    action.run(async () => {
      await onAnswer({ token: pause.token, answer, ...fields() });
      setTyped(null);
      if (document.activeElement === document.body) document.querySelector(".composer textarea")?.focus();
    });
  return html`
    <section class="pause card stack" aria-label=${title}>
      <header>
        <${Icon} name=${approval ? "hand" : "circle-question-mark"} /><b>${title}</b><code>${pause.tool}</code>
        <small>Expires <${When} time=${pause.expires_at} /></small>
      </header>
      <fieldset class="stack" disabled=${busy}>
        <${Form} pause=${pause} answer=${answer} typed=${typed} setTyped=${setTyped} />
      </fieldset>
      <${Problem} error=${action.error} />
    </section>
  `;
}

const Arguments = ({ values }) => html`
  <${Facts} rows=${Object.entries(values).map(([name, value]) => [name, shown(value)])} />
`;

function Approval({ pause, answer, typed: edited, setTyped: setEdited }) {
  const { me } = useSession();
  function parsed() {
    try {
      return { args: JSON.parse(edited) };
    } catch (error) {
      throw new Error(`The arguments are not valid JSON: ${error.message}`);
    }
  }
  const editing = edited !== null;
  return html`
    ${editing
      ? html`<${Field} label="Arguments, as JSON">
          <textarea class="code" rows="5" value=${edited} onInput=${(event) => setEdited(event.target.value)} />
        <//>`
      : html`<${Arguments} values=${pause.args} />`}
    <div class="actions">
      <${Button} kind="primary" icon="check" onClick=${() => (editing ? answer("edit", parsed) : answer("approve"))}>
        Approve
      <//>
      <${Button} icon="x" onClick=${() => answer("reject")}>Reject<//>
      ${me.trust_edits &&
      html`<${Button} kind="quiet" icon="pencil" onClick=${() => setEdited(editing ? null : shown(pause.args))}>
        ${editing ? "Discard edits" : "Edit"}
      <//>`}
    </div>
  `;
}

function Question({ pause, answer, typed: text, setTyped }) {
  const asked = pause.payload ?? pause.args;
  const question = typeof asked === "string" ? asked : asked.question;
  const options = Array.isArray(asked.options) ? asked.options : [];
  const give = (result) => answer("provide_result", () => ({ result }));

  function submit(event) {
    event.preventDefault();
    try {
      // A tool's own interrupt may want a number or an object; ask_user wants words.
      give(pause.tool === "ask_user" || pause.returns?.type === "string" ? text : JSON.parse(text));
    } catch {
      give(text);
    }
  }
  return html`
    ${question ? html`<p class="text" dir="auto">${shown(question)}</p>` : html`<${Arguments} values=${asked} />`}
    ${options.length > 0 &&
    html`<div class="actions">
      ${options.map((option) => html`<${Button} onClick=${() => give(option)}>${shown(option)}<//>`)}
    </div>`}
    <form class="inline" onSubmit=${submit}>
      <input required autocomplete="off" aria-label="Your answer" placeholder="Your answer" value=${text ?? ""}
        onInput=${(event) => setTyped(event.target.value || null)} />
      <${Button} type="submit" kind="primary">Answer<//>
      <${Button} kind="quiet" onClick=${() => answer("reject")}>Decline<//>
    </form>
  `;
}
