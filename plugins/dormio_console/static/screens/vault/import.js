import { count, number } from "../../lib/format.js";
import { useSession } from "../../lib/hooks.js";
import { html, useRef, useState } from "../../lib/preact.js";
import { Badge, Icon, Problem } from "../../parts/basics.js";
import { Dialog } from "../../parts/dialog.js";

/** Files are sent one after another, and go on being sent if the dialog is closed. */
export function useImports(onImported) {
  const { api } = useSession();
  const [jobs, setJobs] = useState([]);
  const [dryRun, setDryRun] = useState(false);
  const queue = useRef(Promise.resolve());

  async function send(file) {
    try {
      await file.slice(0, 1).arrayBuffer();
    } catch {
      return { error: { message: "This cannot be read. If it is a folder, drop its files or a zip of it." } };
    }
    return api.post("memories/import", file, { name: file.name.slice(-200), dry_run: dryRun }).then(
      (report) => ({ report }),
      (error) => ({ error }),
    );
  }
  function add(files) {
    setJobs((jobs) => [...files.map((file) => ({ file })), ...jobs]);
    for (const file of files) {
      queue.current = queue.current.then(async () => {
        const outcome = await send(file);
        setJobs((jobs) => jobs.map((job) => (job.file === file ? { file, ...outcome } : job)));
        onImported();
      });
    }
  }
  return { jobs, add, dryRun, setDryRun };
}

export function Import({ imports: { jobs, add, dryRun, setDryRun }, onClose }) {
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
          Exports from ChatGPT, Claude, Mem0, the MCP memory server or Dormio; OpenAI messages; Markdown, text, HTML
          ${" "}and PDF. Importing a file twice adds nothing.
        </small>
        <input type="file" multiple autofocus class="unseen" onChange=${choose} />
      </label>
      <label class="inline">
        <input type="checkbox" checked=${dryRun} onChange=${(event) => setDryRun(event.target.checked)} />
        Dry run: report, and store nothing
      </label>
      <ul class="stack" aria-label="Imports" aria-live="polite">${jobs.map((job) => html`<${Job} ...${job} />`)}</ul>
    <//>
  `;
}

const Job = ({ file, report, error }) => html`
  <li class="stack tight">
    <div class="inline">
      <b class="line">${file.name}</b>
      ${report?.format && html`<${Badge} tone="good">${report.format}<//>`}
      ${!report && !error && html`<span class="spinner" /><small>Importing…</small>`}
    </div>
    ${report && html`<${Report} ...${report} />`}
    <${Problem} error=${error} />
  </li>
`;

function Report({ dry_run, added, facts, edges, skipped, reasons, scopes }) {
  const { me } = useSession();
  const amounts = [count(added, "record"), facts && count(facts, "fact"), edges && count(edges, "link")];
  const why = Object.entries(reasons).map(([reason, times]) => `${reason} (${number(times)})`);
  const others = scopes.filter((scope) => scope !== me.scope);
  return html`
    <p>${dry_run ? "Would add" : "Added"} ${amounts.filter(Boolean).join(", ")}.</p>
    ${skipped > 0 && html`<small>Skipped ${number(skipped)}: ${why.join(", ")}.</small>`}
    ${others.length > 0 &&
    html`<small>It fills ${count(others.length, "scope")} below this one; switch scope to see what they hold.</small>`}
  `;
}
