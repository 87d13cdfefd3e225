import { Choice, Facts, Field, FormDialog, go, html, Loaded, useLoad, useSession, useState, words } from "./console.js";

const SOURCES = [
  ["template", "From a template"],
  ["yaml", "From YAML"],
];
const EXAMPLE = `description: A supplier under review.
sections:
  contacts: Who to talk to.
  terms: Prices, and notice periods.
`;

export function Create({ onClose }) {
  const { api } = useSession();
  const [source, setSource] = useState("template");
  const [chosen, setChosen] = useState(null);
  const [yaml, setYaml] = useState(EXAMPLE);
  const templates = useLoad(() => api.all("active-memories/templates"));
  const template = chosen ?? templates.data?.[0];

  async function create({ title }) {
    const note = await api.post("active-memories", { title, template: source === "yaml" ? yaml : template?.name });
    go("active", note.id);
  }
  const gallery = (all) => html`
    <div class="gallery">
      <div class="items" role="radiogroup" aria-label="Template">
        ${all.map(
          (each) => html`
            <label>
              <input type="radio" class="unseen" name="template" checked=${each === template}
                onChange=${() => setChosen(each)} />
              ${words(each.name)}
            </label>
          `,
        )}
      </div>
      ${template &&
      html`<div class="stack" aria-live="polite">
        <b>${template.description}</b>
        <${Facts} rows=${template.sections.map(({ name, description }) => [words(name), description || "—"])} />
      </div>`}
    </div>
  `;
  return html`
    <${FormDialog} title="New active memory" kind="wide" submit="Create" disabled=${templates.loading}
      onSubmit=${create} onClose=${onClose}>
      <${Field} label="Title">
        <input name="title" dir="auto" maxlength="200" required autofocus autocomplete="off" />
      <//>
      <${Choice} label="Start" options=${SOURCES} value=${source} onChange=${setSource} />
      ${source === "yaml"
        ? html`<${Field} label="Template, as YAML" hint="Each section has a name, and says what belongs in it.">
            <textarea class="code" rows="10" required spellcheck=${false} value=${yaml}
              onInput=${(event) => setYaml(event.target.value)} />
          <//>`
        : html`<${Loaded} state=${templates}>${gallery}<//>`}
    <//>
  `;
}
