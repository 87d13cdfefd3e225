// A form whose text is never lost, and never saved over someone else's unseen.
import { newId } from "../lib/api.js";
import { useDraft } from "../lib/drafts.js";
import { words } from "../lib/format.js";
import { useListener } from "../lib/hooks.js";
import { html, useState } from "../lib/preact.js";
import { Button, Notice } from "./basics.js";
import { FormDialog } from "./dialog.js";
import { toast } from "./toast.js";

const asText = (value) => (Array.isArray(value) ? value.join("\n") : String(value ?? ""));
const differing = (a, b) => Object.keys(a).filter((name) => asText(a[name]) !== asText(b[name]));
const pick = (values, names) => Object.fromEntries(names.map((name) => [name, values[name]]));

/** The state of a `DraftDialog`. `name` tells it from every other form, so it includes the id of what is edited. */
export function useForm(name) {
  const [draft, setDraft] = useDraft(`form ${name}`);
  const [untouched, setUntouched] = useState(null);
  const [isResumed, setResumed] = useState(draft !== null);
  const { isOpen = false, base = {}, values = {}, id } = draft ?? untouched ?? {};

  function edit(base, values) {
    const state = { isOpen: true, base, values, id: newId() };
    const isChanged = differing(values, base).length > 0;
    setDraft(isChanged ? state : null);
    setUntouched(isChanged ? null : state);
  }
  const set = (fields) => edit(base, { ...values, ...fields });
  return {
    isOpen,
    isResumed,
    isChanged: draft !== null,
    base,
    values,
    id,
    edit,
    set,
    /** Opens it with what is saved, or with the draft if there is one. */
    open(saved) {
      setResumed(draft !== null);
      if (draft) setDraft({ ...draft, isOpen: true });
      else edit(saved, saved);
    },
    /** The properties of the input for one value. */
    field: (name) => ({ name, value: asText(values[name]), onInput: ({ target }) => set({ [name]: target.value }) }),
    putAside() {
      setDraft((draft) => draft && { ...draft, isOpen: false });
      setUntouched(null);
    },
    discard() {
      setDraft(null);
      setUntouched(null);
    },
  };
}

/**
 * Drawn while `form` is open. It calls `onSubmit(values, {id, changes, expected})`: `id` is the same whenever the same
 * values are sent again, `changes` are the values that were edited, and `expected` is what those were before.
 * An editor also gives `latest()`, which fetches the saved values after a conflict. `onClose` follows every closing.
 */
export const DraftDialog = (props) => props.form.isOpen && html`<${OpenForm} ...${props} />`;

function OpenForm({ form, submit, latest, onSubmit, onClose, children, ...rest }) {
  const [theirs, setTheirs] = useState(null);
  const { base, values, id } = form;
  const edited = differing(values, base);
  const clashesWith = (saved) => differing(pick(saved, edited), base).filter((name) => unlike(saved).includes(name));
  const unlike = (saved) => differing(pick(values, edited), saved);
  const clashes = theirs ? clashesWith(theirs) : [];
  useListener(window, "beforeunload", (event) => form.isChanged && event.preventDefault());

  async function send(saved) {
    const names = unlike(saved);
    if (latest && !names.length) return;
    await onSubmit({ ...saved, ...pick(values, edited) }, { id, changes: pick(values, names), expected: pick(saved, names) });
  }
  async function save() {
    try {
      await send(theirs ?? base);
    } catch (error) {
      if (!latest || error.code !== "conflict") throw error;
      const saved = await latest();
      if (clashesWith(saved).length) {
        setTheirs(saved);
        throw new Error("Nothing is saved yet: this was changed elsewhere while you were editing.");
      }
      await send(saved);
    }
    form.discard();
  }
  function keepTheirs() {
    const others = unlike(theirs).filter((name) => !clashes.includes(name));
    if (!others.length) return discard();
    form.edit(theirs, { ...theirs, ...pick(values, others) });
    setTheirs(null);
  }
  function discard() {
    form.discard();
    onClose?.();
  }
  function putAside() {
    if (form.isChanged) toast("Your draft is kept. Open the form again to go on with it.");
    form.putAside();
    onClose?.();
  }
  return html`
    <${FormDialog} ...${rest} submit=${clashes.length ? "Save mine" : submit} onSubmit=${save} onClose=${putAside}
      onDone=${() => onClose?.()} cancel=${form.isChanged ? "Discard" : "Cancel"} onCancel=${discard}>
      ${form.isResumed && form.isChanged && html`<${Notice}>This is your draft, which is not saved yet.<//>`}
      ${children}
      ${clashes.length > 0 && html`<${Conflict} names=${clashes} theirs=${theirs} mine=${values} onKeep=${keepTheirs} />`}
    <//>
  `;
}

function Conflict({ names, theirs, mine, onKeep }) {
  const version = (title, values) => html`
    <section class="stack tight" aria-label=${title}>
      <h3>${title}</h3>
      ${names.map(
        (name) => html`
          ${Object.keys(mine).length > 1 && html`<small>${words(name)}</small>`}
          <p class="text version" dir="auto" tabindex="0">${asText(values[name]) || html`<i>Empty</i>`}</p>
        `,
      )}
    </section>
  `;
  return html`
    <div class="conflict stack">
      <div class="pair">${version("Their version", theirs)}${version("Your version", mine)}</div>
      <div class="filters spread">
        <small>To keep parts of both, edit yours above.</small>
        <${Button} onClick=${onKeep}>Keep theirs<//>
      </div>
    </div>
  `;
}
