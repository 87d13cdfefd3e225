import { date, excerpt, LAYERS, number } from "../../lib/format.js";
import { useDebounced, useListener, useLoad, usePages, useSession } from "../../lib/hooks.js";
import { html, useState } from "../../lib/preact.js";
import { go, link } from "../../lib/route.js";
import { Badge, Button, Choice, Empty, Icon, Inherited, Kind, Loaded, Notice, Page } from "../../parts/basics.js";
import { useForm } from "../../parts/form.js";
import { passage, Why } from "../../parts/memory.js";
import { Detail } from "./detail.js";
import { AddMemory, NEW_MEMORY } from "./forms.js";
import { Import, useImports } from "./import.js";

const NO_FILTERS = { q: "", layer: "", label: "", day: "", history: false };

export function Vault({ id }) {
  const { api, has } = useSession();
  const [filters, setFilters] = useState(NO_FILTERS);
  const [open, setOpen] = useState(null);
  const adding = useForm("new memory");
  const set = (fields) => setFilters((filters) => ({ ...filters, ...fields }));
  const q = useDebounced(filters.q.trim());
  const label = useDebounced(filters.label.trim());
  const endOfDay = filters.day && new Date(`${filters.day}T23:59:59.999`);
  const where = { layer: filters.layer, label, as_of: endOfDay && endOfDay.toJSON() };
  const query = q ? { ...where, q } : { ...where, history: filters.history && !filters.day };
  const found = usePages(q ? "memories/search" : "memories", query);
  const status = useLoad(() => api.get("memories/status"));

  function refresh() {
    found.reload();
    status.reload();
  }
  const imports = useImports(refresh);
  const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
  useListener(window, "dragover", (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    setOpen("import");
  });
  useListener(window, "drop", (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    setOpen("import");
    imports.add([...event.dataTransfer.files]);
  });

  const layers = Object.entries(LAYERS).map(([layer, title]) => {
    const held = !filters.day && status.data?.layers[layer];
    return [layer, title, held ? number(held.count) + (held.more ? "+" : "") : null];
  });
  const actions = html`
    <${Button} icon="upload" onClick=${() => setOpen("import")}>Import<//>
    <${Button} kind="primary" icon="plus" onClick=${() => adding.open(NEW_MEMORY)}>Add memory<//>
  `;
  const empty =
    q || label || filters.layer || filters.day
      ? html`<${Empty} icon="search" title="Nothing matches"
          action=${html`<${Button} onClick=${() => setFilters(NO_FILTERS)}>Clear the filters<//>`}>
          Try other words, another layer or a later date.
        <//>`
      : html`<${Empty} icon="database" title="Nothing is remembered yet"
          action=${html`<${Button} icon="upload" onClick=${() => setOpen("import")}>Choose a file<//>`}>
          Drop an export from ChatGPT, Claude or Mem0 on this page, add a memory, or start a chat.
        <//>`;
  // A search always gives what is nearest, however far that is.
  const isWorded = (hit) => !hit.why || hit.why.some(({ signal }) => signal === "keywords");
  const isOnlyNear = has("hybrid") && !found.loading && found.data?.length > 0 && !found.data.some(isWorded);
  const typed = (name) => ({ value: filters[name], onInput: (event) => set({ [name]: event.target.value }) });
  return html`
    <${Page} title="Vault" about="Everything that this scope remembers, and where it came from." actions=${actions}>
      <div class="filters">
        <label class="search">
          <${Icon} name="search" />
          <input type="search" aria-label="Search memories" aria-keyshortcuts="/" maxlength="1000"
            placeholder="Search by meaning or keyword" ...${typed("q")} />
        </label>
        <input class="label" aria-label="Label starts with" placeholder="Label" maxlength="200" ...${typed("label")} />
        <label class="inline">As of <input type="date" max="9998-12-31" ...${typed("day")} /></label>
      </div>
      <div class="filters spread">
        <${Choice} label="Layer" options=${[["", "All"], ...layers]} value=${filters.layer}
          onChange=${(layer) => set({ layer })} />
        ${!q && !filters.day &&
        html`<label class="inline">
          <input type="checkbox" checked=${filters.history} onChange=${(e) => set({ history: e.target.checked })} />
          Include replaced and archived
        </label>`}
      </div>
      ${where.as_of &&
      html`<${Notice}>
        This is what was true at the end of ${date(endOfDay)}.${" "}
        <button class="link" onClick=${() => set({ day: "" })}>Back to now</button>
      <//>`}
      ${isOnlyNear &&
      html`<${Notice}>Nothing matches these words. What follows is nearest in meaning, and may be unrelated.<//>`}
      <${Loaded} state=${found} empty=${empty}>
        ${(items) => html`
          <ul class="rows card" aria-label="Memories" aria-busy=${found.loading}>
            ${items.map((item) => {
              const hit = item.record ? item : { record: item };
              return html`<${Row} key=${hit.record.scope + hit.record.id} hit=${hit} />`;
            })}
          </ul>
        `}
      <//>
      ${id && html`<${Detail} id=${id} onChange=${refresh} onClose=${() => go("vault")} />`}
      ${!id && html`<${AddMemory} form=${adding} onAdded=${refresh} />`}
      ${open === "import" && html`<${Import} imports=${imports} onClose=${() => setOpen(null)} />`}
    <//>
  `;
}

function Row({ hit }) {
  const { record, why } = hit;
  return html`
    <li>
      <a class="row" href=${link("vault", record.id)}>
        <span class="grow">
          <span class="clamp" dir="auto">${excerpt(passage(hit), 500)}</span>
          <span class="meta">
            <${Kind} record=${record} />
            <span>${record.speaker ?? record.source}</span>
            ${record.key && html`<code>${excerpt(record.key, 40)}</code>`}
            ${record.label && html`<${Badge}>${record.label}<//>`}
            ${record.pinned && html`<${Badge} tone="accent"><${Icon} name="pin" />Pinned<//>`}
            ${record.until && html`<${Badge} tone="warn">Until ${date(record.until)}<//>`}
            ${record.archived && html`<${Badge} tone="warn">Archived<//>`}
            <${Inherited} scope=${record.scope} />
            ${why && html`<${Why} why=${why} />`}
          </span>
        </span>
        <small>${date(record.at)}</small>
      </a>
    </li>
  `;
}
