import { path } from "../../lib/api.js";
import { useSession } from "../../lib/hooks.js";
import { html } from "../../lib/preact.js";
import { Choice, Field } from "../../parts/basics.js";
import { DraftDialog } from "../../parts/form.js";
import { toast } from "../../parts/toast.js";

const KINDS = [
  ["semantic", "A fact"],
  ["episodic", "An event"],
  ["working", "A note for a day"],
];

export const NEW_MEMORY = { layer: "semantic", text: "", key: "", label: "", day: "" };

export function AddMemory({ form, onAdded }) {
  const { api } = useSession();
  const { layer } = form.values;
  async function add({ text, key, label, day }, { id }) {
    const at = day ? new Date(`${day}T00:00`).toJSON() : null;
    const fields = { text, key: (layer === "semantic" && key.trim()) || null, label: label.trim() || null, at };
    // A fact that is said again is merged with the first, which an id of its own would prevent.
    await api.post(`memories/${layer}`, layer === "semantic" ? fields : { ...fields, id });
    toast("Remembered.");
    onAdded();
  }
  return html`
    <${DraftDialog} form=${form} title="Add a memory" submit="Remember" onSubmit=${add}>
      <${Choice} label="Kind" options=${KINDS} value=${layer} onChange=${(layer) => form.set({ layer })} />
      <${Field} label="Text"><textarea rows="3" dir="auto" required autofocus ...${form.field("text")} /><//>
      ${layer === "semantic" &&
      html`<${Field} label="Key" hint="Optional. A later fact with the same key replaces this one.">
        <input placeholder="home_city" autocomplete="off" ...${form.field("key")} />
      <//>`}
      <div class="pair">
        <${Field} label="Label" hint="Optional."><input autocomplete="off" ...${form.field("label")} /><//>
        <${Field} label="True from" hint="Now, if left empty.">
          <input type="date" max="9998-12-31" ...${form.field("day")} />
        <//>
      </div>
    <//>
  `;
}

export const editable = ({ text, label, importance }) => ({ text, label, importance });

/** `form` is `useForm("memory ID")`, opened with `editable(record)`. */
export function EditMemory({ id, form, onClose }) {
  const { api } = useSession();
  const route = path`memories/${id}`;
  async function save(_, { changes, expected }) {
    if ("label" in changes) changes.label = changes.label.trim() || null;
    if ("importance" in changes) changes.importance = Number(changes.importance);
    await api.patch(route, { ...changes, expected });
    toast("Saved.");
  }
  return html`
    <${DraftDialog} form=${form} title="Edit the memory" submit="Save" onSubmit=${save}
      latest=${() => api.get(route).then(editable)} onClose=${onClose}>
      <${Field} label="Text"><textarea rows="4" dir="auto" required autofocus ...${form.field("text")} /><//>
      <div class="pair">
        <${Field} label="Label"><input autocomplete="off" ...${form.field("label")} /><//>
        <${Field} label="Importance"><input type="range" max="1" step="0.01" ...${form.field("importance")} /><//>
      </div>
    <//>
  `;
}
