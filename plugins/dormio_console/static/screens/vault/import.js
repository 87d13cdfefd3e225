import { count, number } from "../../lib/format.js";
import { useSession } from "../../lib/hooks.js";
import { html, useRef, useState } from "../../lib/preact.js";
import { Badge, Button, Field, Icon, Problem } from "../../parts/basics.js";
import { Dialog } from "../../parts/dialog.js";

/** Files are sent one after another, and go on being sent if the dialog is closed. */
export function useImports(onImported) {
  const { api } = useSession();
  const [jobs, setJobs] = useState([]);
  const [options, setOptions] = useState({ dry_run: false, encoding: "", day_first: "" });
  const queue = useRef(Promise.resolve());

  async function send(file, query) {
    try {
      await file.slice(0, 1).arrayBuffer();
    } catch {
      return { error: { message: "This cannot be read. If it is a folder, drop its files or a zip of it." } };
    }
    return api.post("memories/import", file, query).then(
      (report) => ({ report }),
      (error) => ({ error }),
    );
  }
  function enqueue(file, query) {
    const update = (job) => setJobs((jobs) => jobs.map((old) => (old.file === file ? { file, query, ...job } : old)));
    update({});
    queue.current = queue.current.then(async () => {
      update(await send(file, query));
      onImported();
    });
  }
  function add(files) {
    setJobs((jobs) => [...files.map((file) => ({ file })), ...jobs]);
    for (const file of files) enqueue(file, { ...options, name: file.name.slice(-200), replace: options.dry_run });
  }
  const drop = (file) => setJobs((jobs) => jobs.filter((job) => job.file !== file));
  return { jobs, add, enqueue, drop, options, set: (change) => setOptions({ ...options, ...change }) };
}

/** "notes.md" becomes "notes (2).md", and that "notes (3).md". */
const numbered = (name) =>
  name.replace(/(?: \((\d+)\))?(\.[^.]*)?$/, (_, copy = 1, suffix = "") => ` (${Number(copy) + 1})${suffix}`).slice(-200);

export function Import({ imports: { jobs, add, enqueue, drop, options, set }, onClose }) {
  const { me } = useSession();
  function choose({ target }) {
    add([...target.files]);
    target.value = "";
  }
  return html`
    <${Dialog} title="Import into ${me.scope}" onClose=${onClose}>
      <label class="drop">
        <span class="emblem"><${Icon} name="upload" /></span>
        <b>Drop files here, or choose them</b>
        <small>
          Exports from ChatGPT, Claude, WhatsApp, Slack, Telegram, Mem0, the MCP memory server or Dormio; agents' logs;
          ${" "}Markdown, text, HTML, PDF, Word and CSV. Importing a file twice adds nothing.
        </small>
        <input type="file" multiple autofocus class="unseen" onChange=${choose} />
      </label>
      <label class="inline">
        <input type="checkbox" checked=${options.dry_run} onChange=${({ target }) => set({ dry_run: target.checked })} />
        Dry run: report, and store nothing
      </label>
      <details>
        <summary>Encoding and dates</summary>
        <div class="stack">
          <${Field} label="Encoding" hint="Only for text that is not Unicode, such as cp1251 or shift_jis.">
            <input value=${options.encoding} onInput=${({ target }) => set({ encoding: target.value.trim() })} />
          <//>
          <${Field} label="In WhatsApp, 01/02 is">
            <select value=${options.day_first} onChange=${({ target }) => set({ day_first: target.value })}>
              <option value="">What the other dates show</option>
              <option value="true">1 February (day first)</option>
              <option value="false">2 January (month first)</option>
            </select>
          <//>
        </div>
      </details>
      <ul class="stack" aria-label="Imports" aria-live="polite">
        ${jobs.map((job) => html`<${Job} ...${job} enqueue=${enqueue} drop=${drop} />`)}
      </ul>
    <//>
  `;
}

const Job = ({ file, query, report, error, enqueue, drop }) => html`
  <li class="stack tight">
    <div class="inline">
      <b class="line">${query?.name ?? file.name}</b>
      ${report?.format && html`<${Badge} tone="good">${report.format}<//>`}
      ${!report && !error && html`<span class="spinner" /><small>Importing…</small>`}
    </div>
    ${report && html`<${Report} ...${report} />`}
    ${error?.code === "conflict" && !query.replace
      ? html`
          <p role="alert">A different document has this name. Replace it?</p>
          <div class="inline">
            <${Button} onClick=${() => enqueue(file, { ...query, replace: true })}>Replace<//>
            <${Button} onClick=${() => enqueue(file, { ...query, name: numbered(query.name) })}>Keep both<//>
            <${Button} onClick=${() => drop(file)}>Skip<//>
          </div>
        `
      : html`<${Problem} error=${error} />`}
  </li>
`;

function Report({ dry_run, added, facts, edges, skipped, reasons, scopes, replaced, warnings }) {
  const { me } = useSession();
  const amounts = [count(added, "record"), facts && count(facts, "fact"), edges && count(edges, "link")];
  const why = Object.entries(reasons).map(([reason, times]) => `${reason} (${number(times)})`);
  const others = scopes.filter((scope) => scope !== me.scope);
  return html`
    <p>${dry_run ? "Would add" : "Added"} ${amounts.filter(Boolean).join(", ")}.</p>
    ${replaced.length > 0 && html`<p>${dry_run ? "Would replace" : "Replaced"} the earlier ${replaced.join(", ")}.</p>`}
    ${warnings.map((warning) => html`<small>${warning}</small>`)}
    ${skipped > 0 && html`<small>Skipped ${number(skipped)}: ${why.join(", ")}.</small>`}
    ${others.length > 0 &&
    html`<small>It fills ${count(others.length, "scope")} below this one; switch scope to see what they hold.</small>`}
  `;
}
