import { Choice, DraftDialog, Facts, Field, go, html, Loaded, useLoad, useSession, words } from "./console.js";

const SOURCES = [
  ["template", "From a template"],
  ["yaml", "From YAML"],
];
const EXAMPLE = `description: A supplier under review.
sections:
  contacts: Who to talk to.
  terms: Prices, and notice periods.
`;

export const NEW_NOTE = { title: "", source: "template", chosen: "", yaml: EXAMPLE };

export function Create({ form }) {
  const { api } = useSession();
  const { source, chosen } = form.values;
  const templates = useLoad(() => api.all("active-memories/templates"));
  const template = templates.data?.find(({ name }) => name === chosen) ?? templates.data?.[0];

  async function create({ title, yaml }, { id }) {
    const note = await api.post("active-memories", { id, title, template: source === "yaml" ? yaml : template?.name });
    go("active", note.id);
  }
  const gallery = (all) => html`
    <div class="gallery">
      <div class="items" role="radiogroup" aria-label="Template">
        ${all.map(
          (each) => html`
            <label>
              <input type="radio" class="unseen" name="template" checked=${each === template}
                onChange=${() => form.set({ chosen: each.name })} />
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
    <${DraftDialog} form=${form} title="New active memory" kind="wide" submit="Create" disabled=${templates.loading}
      onSubmit=${create}>
      <${Field} label="Title">
        <input dir="auto" maxlength="200" required autofocus autocomplete="off" ...${form.field("title")} />
      <//>
      <${Choice} label="Start" options=${SOURCES} value=${source} onChange=${(source) => form.set({ source })} />
      ${source === "yaml"
        ? html`<${Field} label="Template, as YAML" hint="Each section has a name, and says what belongs in it.">
            <textarea class="code" rows="10" required spellcheck=${false} ...${form.field("yaml")} />
          <//>`
        : html`<${Loaded} state=${templates}>${gallery}<//>`}
    <//>
  `;
}
