// One active memory, and the editor of its sections.
import {
  Button, DraftDialog, Field, go, html, Icon, Inherited, link, Loaded, Markdown, Page, path, toast, TypedConfirmation,
  useForm, useLoad, useSession, useState, When, words,
} from "./console.js";

const folded = (name) => name.toLowerCase().replace(/[\s_-]+/g, " ").trim();

export function Note({ id }) {
  const { api, me } = useSession();
  const route = path`active-memories/${id}`;
  const state = useLoad(() => api.get(route));
  const adding = useForm(`new section ${id}`);
  const renaming = useForm(`title ${id}`);
  const [deleting, setDeleting] = useState(false);

  async function rename({ title }, { expected }) {
    await api.patch(route, { title, expected });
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
      <${Button} icon="plus" onClick=${() => adding.open({ name: "", content: "" })}>Add section<//>
      <${Button} icon="pencil" onClick=${() => renaming.open({ title: note.title })}>Rename<//>
      <${Button} icon="trash-2" onClick=${() => setDeleting(true)}>Delete<//>
    `;
    const about = html`
      <a href=${link("active")}><${Icon} name="arrow-left" /> Active memories</a> · Updated${" "}
      <${When} time=${note.updated_at} /> <${Inherited} scope=${note.scope} />
    `;
    return html`
      <${Page} title=${note.title} about=${about} actions=${own && actions}>
        ${Object.entries(note.sections).map(
          ([name, section]) => html`
            <${Section} key=${name} name=${name} ...${section} route=${route} own=${own} onClose=${state.reload} />
          `,
        )}
        <${Editor} form=${adding} route=${route} onClose=${state.reload} />
        <${DraftDialog} form=${renaming} title="Rename" submit="Save" onSubmit=${rename}
          latest=${() => api.get(route).then(({ title }) => ({ title }))} onClose=${state.reload}>
          <${Field} label="Title">
            <input dir="auto" maxlength="200" required autofocus ...${renaming.field("title")} />
          <//>
        <//>
        ${deleting &&
        html`<${TypedConfirmation} title="Delete this active memory?" submit="Delete for good" phrase=${note.title}
          onSubmit=${remove} onClose=${() => setDeleting(false)}>
          <p>Its sections are deleted. This cannot be undone.</p>
          <label class="inline"><input type="checkbox" name="forget" />Also forget what was learned from it</label>
        <//>`}
      <//>
    `;
  }
  return html`<${Loaded} state=${state}>${draw}<//>`;
}

function Section({ name, content, description, route, own, onClose }) {
  const form = useForm(`section ${route} ${name}`);
  return html`
    <section class="card padded stack tight" aria-label=${words(name)}>
      <header class="inline spread">
        <h2>${words(name)}</h2>
        ${own &&
        html`<${Button} kind="quiet" icon="pencil" label="Edit ${words(name)}" onClick=${() => form.open({ content })} />`}
      </header>
      ${content ? html`<${Markdown} text=${content} />` : html`<p class="muted">Empty. ${description}</p>`}
    </section>
    <${Editor} form=${form} name=${name} description=${description} route=${route} onClose=${onClose} />
  `;
}

/** Without a `name` it asks for one. If that section has text already, it is a conflict like any other. */
function Editor({ form, name, description, route, onClose }) {
  const { api } = useSession();
  const section = name ?? form.values.name;

  async function save({ content }, { expected }) {
    const sections = { [section]: expected.content ?? content };
    await api.patch(route, { updates: [{ section, content }], expected: { sections } });
    toast("Saved.");
  }
  async function latest() {
    const saved = Object.entries((await api.get(route)).sections).find(([each]) => folded(each) === folded(section));
    return { ...form.values, content: saved?.[1].content ?? "" };
  }
  return html`
    <${DraftDialog} form=${form} title=${name ? words(name) : "New section"} kind="wide" submit="Save" onSubmit=${save}
      latest=${latest} onClose=${onClose}>
      ${!name && html`<${Field} label="Name"><input maxlength="200" required autofocus ...${form.field("name")} /><//>`}
      <div class="pair editor">
        <${Field} label="Markdown" hint=${description}>
          <textarea class="code" rows="12" dir="auto" autofocus ...${form.field("content")} />
        <//>
        <section class="field" aria-label="Preview">
          <b>Preview</b>
          <div class="preview"><${Markdown} text=${form.values.content} /></div>
        </section>
      </div>
    <//>
  `;
}
