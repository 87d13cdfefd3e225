import { useAction } from "../lib/hooks.js";
import { html, useId, useLayoutEffect, useRef, useState } from "../lib/preact.js";
import { Button, Field, Problem } from "./basics.js";

/** A modal that is open while it is drawn. The browser traps the focus, and gives it back on closing. */
export function Dialog({ title, kind = "", onClose, children }) {
  const dialog = useRef();
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element.showModal();
    element.querySelector("[autofocus]")?.focus();
    return () => element.close();
  }, []);

  // A stray click beside a form must not close it, nor the second half of the double click that opened it.
  const onMouseDown = (event) => {
    if (event.target !== dialog.current || event.detail > 1 || !/drawer|picker/.test(kind)) return;
    event.preventDefault();
    onClose();
  };
  const onCancel = (event) => {
    if (event.target !== dialog.current) return;
    event.preventDefault();
    onClose();
  };
  return html`
    <dialog ref=${dialog} class=${kind} aria-labelledby=${id} onCancel=${onCancel} onMouseDown=${onMouseDown}>
      <div class="sheet">
        <header>
          <h2 id=${id}>${title}</h2>
          <${Button} kind="quiet" icon="x" label="Close" onClick=${onClose} />
        </header>
        ${children}
      </div>
    </dialog>
  `;
}

/** `onSubmit` gets the fields by name. If it throws, the form stays as it was typed, with the error. */
export function FormDialog({ title, kind, submit, danger, disabled, onSubmit, onClose, children, ...rest }) {
  const { cancel = "Cancel", onCancel = onClose, onDone = onClose } = rest;
  const action = useAction();
  const footer = useRef();
  useLayoutEffect(() => {
    if (action.error) footer.current.scrollIntoView({ block: "nearest" }); // in a long form it may be out of view
  }, [action.error]);
  function send(event) {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(event.target));
    action.run(async () => {
      await onSubmit(fields);
      onDone();
    });
  }
  const onKeyDown = ({ key, ctrlKey, metaKey, target, currentTarget }) =>
    key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea") && !disabled && currentTarget.requestSubmit();
  // What is typed while the form is on its way would be lost when it closes.
  const onBeforeInput = (event) => action.busy && event.preventDefault();
  return html`
    <${Dialog} title=${title} kind=${kind} onClose=${onClose}>
      <form class="stack" onSubmit=${send} onKeyDown=${onKeyDown} onBeforeInput=${onBeforeInput}>
        ${children}
        <${Problem} error=${action.error} />
        <footer ref=${footer}>
          <${Button} onClick=${onCancel}>${cancel}<//>
          <${Button} type="submit" kind=${danger ? "danger" : "primary"} busy=${action.busy} disabled=${disabled}>
            ${submit}
          <//>
        </footer>
      </form>
    <//>
  `;
}

/** For what cannot be undone: the button waits until `phrase` is typed. */
export function TypedConfirmation({ phrase, children, ...rest }) {
  const [typed, setTyped] = useState("");
  const plain = (text) => text.normalize().trim();
  return html`
    <${FormDialog} danger disabled=${plain(typed) !== plain(phrase)} ...${rest}>
      ${children}
      <${Field} label=${html`Type <code>${phrase}</code> to confirm`}>
        <input autofocus autocomplete="off" autocapitalize="off" value=${typed}
          onInput=${(event) => setTyped(event.target.value)} />
      <//>
    <//>
  `;
}
