import { useSession } from "../../lib/hooks.js";
import { html, useState } from "../../lib/preact.js";
import { Choice, Field } from "../../parts/basics.js";
import { FormDialog } from "../../parts/dialog.js";
import { toast } from "../../parts/toast.js";

const KINDS = [
  ["semantic", "A fact"],
  ["episodic", "An event"],
  ["working", "A note for a day"],
];

export function AddMemory({ onAdded, onClose }) {
  const { api } = useSession();
  const [layer, setLayer] = useState("semantic");
  async function add({ text, key, label, day }) {
    const at = day ? new Date(`${day}T00:00`).toJSON() : null;
    await api.post(`memories/${layer}`, { text, key: key?.trim() || null, label: label.trim() || null, at });
    toast("Remembered.");
    onAdded();
  }
  return html`
    <${FormDialog} title="Add a memory" submit="Remember" onSubmit=${add} onClose=${onClose}>
      <${Choice} label="Kind" options=${KINDS} value=${layer} onChange=${setLayer} />
      <${Field} label="Text"><textarea name="text" rows="3" dir="auto" required autofocus /><//>
      ${layer === "semantic" &&
      html`<${Field} label="Key" hint="Optional. A later fact with the same key replaces this one.">
        <input name="key" placeholder="home_city" autocomplete="off" />
      <//>`}
      <div class="pair">
        <${Field} label="Label" hint="Optional."><input name="label" autocomplete="off" /><//>
        <${Field} label="True from" hint="Now, if left empty."><input name="day" type="date" max="9998-12-31" /><//>
      </div>
    <//>
  `;
}

export function EditMemory({ record, onSave, onClose }) {
  async function save({ text, label, importance }) {
    const changed = { label: label.trim() || null };
    // A text box rewrites line ends, and a slider rounds; neither counts as an edit.
    if (text !== record.text.replace(/\r\n?/g, "\n")) changed.text = text;
    if (Number(importance) !== Math.round(record.importance * 100)) changed.importance = importance / 100;
    await onSave(changed);
    toast("Saved.");
  }
  return html`
    <${FormDialog} title="Edit the memory" submit="Save" onSubmit=${save} onClose=${onClose}>
      <${Field} label="Text">
        <textarea name="text" rows="4" dir="auto" required autofocus defaultValue=${record.text} />
      <//>
      <div class="pair">
        <${Field} label="Label"><input name="label" autocomplete="off" defaultValue=${record.label ?? ""} /><//>
        <${Field} label="Importance">
          <input name="importance" type="range" defaultValue=${Math.round(record.importance * 100)} />
        <//>
      </div>
    <//>
  `;
}
