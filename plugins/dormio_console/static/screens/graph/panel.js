// The graph in words, beside the drawing. Everything that a pointer can do there, a keyboard can do here.
import { number, relationName } from "../../lib/format.js";
import { html } from "../../lib/preact.js";
import { go } from "../../lib/route.js";
import { Button, Kind } from "../../parts/basics.js";

const SERIES = 8;
const LISTED = 100;
const MEMBERS_LISTED = 25;

export const clusterColor = (index) => `series-${(index % SERIES) + 1}`;

export function Overview({ graph, nodes, clusters, cluster, onCluster, onSelect }) {
  if (graph.paths) return graph.paths.map((path, index) => html`<${Path} ...${{ path, index, onSelect }} />`);
  const members = cluster ? graph.nodes.filter(({ id }) => cluster.nodes.includes(id)) : [];
  const shown = clusters
    .map((each, index) => ({ each, index, size: each.nodes.filter((id) => nodes.has(id)).length }))
    .filter(({ size }) => size);
  return html`
    <h2>Clusters</h2>
    <small>
      ${shown.length
        ? "Groups of closely linked memories. Pick one to see what is in it."
        : "No memories are linked yet. Sleep links facts to the people, places and things that they name."}
    </small>
    <div class="items">
      ${shown.slice(0, LISTED).map(
        ({ each, index, size }) => html`
          <button aria-pressed=${each === cluster} onClick=${() => onCluster(each === cluster ? null : each)}>
            <i class="swatch" style=${{ background: `var(--${clusterColor(index)})` }} />
            <span class="line grow">${each.hub.text}</span> <small>${number(size)}</small>
          </button>
          ${each === cluster &&
          members.slice(0, MEMBERS_LISTED).map(
            ({ id, text }) => html`
              <button class="member" onClick=${() => onSelect(id)}><span class="line">${text}</span></button>
            `,
          )}
        `,
      )}
    </div>
  `;
}

function Path({ path: { nodes, edges }, index, onSelect }) {
  function step(from, to) {
    const edge = edges.find(({ source, target }) => [from.id, to.id].every((id) => id === source || id === target));
    return edge && html`<small>${edge.source === from.id ? "↓" : "↑"} ${relationName(edge.relation)}</small>`;
  }
  return html`
    <h2>Path ${index + 1}</h2>
    <ol class="timeline" aria-label="Path ${index + 1}">
      ${nodes.map(
        (node, at) => html`
          <li>
            <button class="link" onClick=${() => onSelect(node.id)}>${node.text}</button>
            ${nodes[at + 1] && step(node, nodes[at + 1])}
          </li>
        `,
      )}
    </ol>
  `;
}

export const Selection = ({ node, edges, nodes, onSelect, onAround, onPath }) => html`
  <div class="inline spread">
    <${Kind} record=${node} />
    <${Button} kind="quiet" icon="x" label="Clear the selection" onClick=${() => onSelect(null)} />
  </div>
  <h2 class="text" dir="auto">${node.text}</h2>
  <div class="actions">
    <${Button} icon="waypoints" onClick=${() => onAround(node.id)}>Neighbourhood<//>
    <${Button} icon="route" onClick=${onPath}>Path to…<//>
    <${Button} icon="database" onClick=${() => go("vault", node.id)}>Open in the vault<//>
  </div>
  <h3>Links <small>${number(edges.length)}</small></h3>
  <div class="items">
    ${edges.slice(0, LISTED).map((edge) => {
      const outward = edge.source === node.id;
      const other = nodes.get(outward ? edge.target : edge.source);
      return html`
        <button onClick=${() => onSelect(other.id)}>
          <span class="line grow">${other.text}</span>${" "}
          <small>${outward ? "→" : "←"} ${relationName(edge.relation)}</small>
        </button>
      `;
    })}
  </div>
`;
