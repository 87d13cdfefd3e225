// One active memory, and the editor of its sections.
import {
  Button, Field, FormDialog, go, html, Icon, Inherited, link, Loaded, Markdown, Page, path, toast, TypedConfirmation,
  useListener, useLoad, useSession, useState, When, words,
} from "./console.js";

export function Note({ id }) {
  const { api, me } = useSession();
  const route = path`active-memories/${id}`;
  const state = useLoad(() => api.get(route));
  const [open, setOpen] = useState(null);
  const close = () => setOpen(null);

  async function change(fields) {
    try {
      await api.patch(route, fields);
    } finally {
      state.reload();
    }
    toast("Saved.");
  }
  async function remove({ forget }) {
    await api.delete(route, { forget: Boolean(forget) });
    toast("Deleted.");
    go("active");
  }

  function draw(note) {
    const own = note.scope === me.scope;
    const actions = html`
      <${Button} icon="plus" onClick=${() => setOpen({})}>Add section<//>
      <${Button} icon="pencil" onClick=${() => setOpen("rename")}>Rename<//>
      <${Button} icon="trash-2" onClick=${() => setOpen("delete")}>Delete<//>
    `;
    const about = html`
      <a href=${link("active")}><${Icon} name="arrow-left" /> Active memories</a> · Updated${" "}
      <${When} time=${note.updated_at} /> <${Inherited} scope=${note.scope} />
    `;
    return html`
      <${Page} title=${note.title} about=${about} actions=${own && actions}>
        ${Object.entries(note.sections).map(
          ([name, section]) => html`
            <section key=${name} class="card padded stack tight" aria-label=${words(name)}>
              <header class="inline spread">
                <h2>${words(name)}</h2>
                ${own &&
                html`<${Button} kind="quiet" icon="pencil" label="Edit ${words(name)}"
                  onClick=${() => setOpen({ name, ...section })} />`}
              </header>
              ${section.content
                ? html`<${Markdown} text=${section.content} />`
                : html`<p class="muted">Empty. ${section.description}</p>`}
            </section>
          `,
        )}
        ${open instanceof Object && html`<${Editor} section=${open} onSave=${change} onClose=${close} />`}
        ${open === "rename" &&
        html`<${FormDialog} title="Rename" submit="Save" onSubmit=${change} onClose=${close}>
          <${Field} label="Title">
            <input name="title" dir="auto" maxlength="200" required autofocus defaultValue=${note.title} />
          <//>
        <//>`}
        ${open === "delete" &&
        html`<${TypedConfirmation} title="Delete this active memory?" submit="Delete for good" phrase=${note.title}
          onSubmit=${remove} onClose=${close}>
          <p>Its sections are deleted. This cannot be undone.</p>
          <label class="inline"><input type="checkbox" name="forget" />Also forget what was learned from it</label>
        <//>`}
      <//>
    `;
  }
  return html`<${Loaded} state=${state}>${draw}<//>`;
}

function Editor({ section: { name, content = "", description }, onSave, onClose }) {
  const [text, setText] = useState(content);
  const changed = text !== content;
  useListener(window, "beforeunload", (event) => changed && event.preventDefault());

  // Naming the old text, or appending where there was none, keeps what the agent has written meanwhile.
  const edit = content ? { action: "replace", old_content: content } : { action: "insert" };
  const save = (fields) => onSave({ updates: [{ section: name ?? fields.name, content: text, ...edit }] });
  const onKeyDown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
    if (event.key === "Escape" && changed) event.preventDefault();
  };
  return html`
    <${FormDialog} title=${name ? words(name) : "New section"} kind="wide" submit="Save" onSubmit=${save}
      onClose=${onClose}>
      ${!name && html`<${Field} label="Name"><input name="name" maxlength="200" required autofocus /><//>`}
      <div class="pair editor">
        <${Field} label="Markdown" hint=${description}>
          <textarea class="code" rows="12" dir="auto" autofocus value=${text} onKeyDown=${onKeyDown}
            onInput=${(event) => setText(event.target.value)} />
        <//>
        <section class="field" aria-label="Preview">
          <b>Preview</b>
          <div class="preview"><${Markdown} text=${text} /></div>
        </section>
      </div>
    <//>
  `;
}
