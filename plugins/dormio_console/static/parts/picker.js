import { number } from "../lib/format.js";
import { html, useId, useLayoutEffect, useState } from "../lib/preact.js";
import { Icon } from "./basics.js";
import { Dialog } from "./dialog.js";

const SHOWN = 50;
const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

/** Choose by typing. An option is {title, icon, note, pick}; `other(typed)` may offer one more. */
export function Picker({ title, placeholder, options, other, status, onClose }) {
  const [typed, setTyped] = useState("");
  const [active, setActive] = useState(0);
  const id = useId();
  const wanted = fold(typed.trim());
  const matches = options.filter((option) => fold(option.title).includes(wanted));
  matches.sort((a, b) => (wanted ? a.title.length - b.title.length : 0));
  const shown = [...matches.slice(0, SHOWN), wanted && other?.(typed.trim())].filter(Boolean);
  useLayoutEffect(() => document.getElementById(`${id}-${active}`)?.scrollIntoView({ block: "nearest" }), [active]);

  function pick(option) {
    onClose();
    option.pick();
  }
  function onKeyDown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !shown.length || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (step) setActive((active + step + shown.length) % shown.length);
    else pick(shown[active]);
  }
  function onInput(event) {
    setTyped(event.target.value);
    setActive(0);
  }
  return html`
    <${Dialog} title=${title} kind="picker" onClose=${onClose}>
      <input autofocus role="combobox" aria-label=${title} aria-expanded="true" aria-controls=${id} autocomplete="off"
        aria-activedescendant="${id}-${active}" placeholder=${placeholder} value=${typed}
        onInput=${onInput} onKeyDown=${onKeyDown} />
      <ul id=${id} role="listbox" aria-label="Matches">
        ${shown.map(
          (option, index) => html`
            <li id="${id}-${index}" role="option" aria-selected=${index === active} onClick=${() => pick(option)}>
              ${option.icon && html`<${Icon} name=${option.icon} />`}
              <span class="line">${option.title}</span><small>${option.note}</small>
            </li>
          `,
        )}
      </ul>
      ${matches.length > SHOWN && html`<small>${number(matches.length - SHOWN)} more; type to narrow them.</small>`}
      ${!shown.length && (options.length > 0 || !status) && html`<small role="status">Nothing matches.</small>`}
      ${status}
    <//>
  `;
}
