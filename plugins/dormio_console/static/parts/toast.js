import { useListener } from "../lib/hooks.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/preact.js";
import { Icon } from "./basics.js";

const SHOWN_MS = 5000;
const toasts = new EventTarget();

/** Say that something worked. Errors stay beside what failed, and do not fade. */
export const toast = (text) => toasts.dispatchEvent(new CustomEvent("toast", { detail: { text } }));

export function Toasts() {
  const [latest, setLatest] = useState(null);
  const box = useRef();
  useListener(toasts, "toast", (event) => setLatest(event.detail));
  useLayoutEffect(() => {
    if (!latest) return;
    // Shown afresh each time, which puts it above any dialog that is open.
    const element = box.current;
    element.showPopover();
    const timer = setTimeout(() => setLatest(null), SHOWN_MS);
    return () => {
      clearTimeout(timer);
      element.hidePopover();
    };
  }, [latest]);
  return html`
    <div role="status">
      <div ref=${box} class="toast" popover="manual">${latest && html`<${Icon} name="check" />${latest.text}`}</div>
    </div>
  `;
}
