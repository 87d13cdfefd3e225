// The graph in words, beside the drawing. Everything that a pointer can do there, a keyboard can do here.
import { date, number, relationName, words } from "../../lib/format.js";
import { html, useState } from "../../lib/preact.js";
import { go } from "../../lib/route.js";
import { Button, Kind } from "../../parts/basics.js";

const SERIES = 8;
const LISTED = 100;
const MEMBERS_LISTED = 25;
const LINKS_LISTED = 10;
// What leads to a person or a thing, in the order that it is listed.
const INWARD = { ABOUT: "Facts about them", SAID_BY: "In their own words", MENTIONS: "Named in" };

export const clusterColor = (index) => `series-${(index % SERIES) + 1}`;

export function Overview({ graph, nodes, clusters, cluster, onCluster, onSelect }) {
  if (graph.paths) return graph.paths.map((path, index) => html`<${Path} ...${{ path, index, onSelect }} />`);
  const members = cluster ? graph.nodes.filter(({ id }) => cluster.nodes.includes(id)) : [];
  const shown = clusters
    .map((each, index) => ({ each, index, size: each.nodes.filter((id) => nodes.has(id)).length }))
    .filter(({ size }) => size);
  const speakers = new Set(graph.edges.filter(({ relation }) => relation === "SAID_BY").map(({ target }) => target));
  const speaker = (id) => html`
    <button onClick=${() => onSelect(id)}><span class="line">${nodes.get(id).text}</span></button>
  `;
  return html`
    ${speakers.size > 0 &&
    html`<h2>Speakers</h2>
      <div class="items" role="group" aria-label="Speakers">
        ${[...speakers].slice(0, MEMBERS_LISTED).map(speaker)}
      </div>`}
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
            <span class="line grow">${each.hub.gist}</span> <small>${number(size)}</small>
          </button>
          ${each === cluster &&
          members.slice(0, MEMBERS_LISTED).map(
            ({ id, gist }) => html`
              <button class="member" onClick=${() => onSelect(id)}><span class="line">${gist}</span></button>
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
            <${Origin} node=${node} />
            ${nodes[at + 1] && step(node, nodes[at + 1])}
          </li>
        `,
      )}
    </ol>
  `;
}

export function Selection({ node, edges, nodes, onSelect, onAround, onPath }) {
  const links = edges.map((edge) => {
    const outward = edge.source === node.id;
    return { relation: edge.relation, outward, other: nodes.get(outward ? edge.target : edge.source) };
  });
  links.sort((a, b) => new Date(b.other.at) - new Date(a.other.at));
  const rank = ({ relation, outward }) => (outward ? 0 : Object.keys(INWARD).indexOf(relation) + 1 || 0);
  const groups = Map.groupBy(links.toSorted((a, b) => rank(a) - rank(b)), heading);
  return html`
    <div class="inline spread">
      <${Kind} record=${node} />
      <${Button} kind="quiet" icon="x" label="Clear the selection" onClick=${() => onSelect(null)} />
    </div>
    <h2 class="text" dir="auto">${node.text}</h2>
    <${Origin} node=${node} />
    <div class="actions">
      <${Button} icon="waypoints" onClick=${() => onAround(node.id)}>Neighbourhood<//>
      <${Button} icon="route" onClick=${onPath}>Path to…<//>
      <${Button} icon="database" onClick=${() => go("vault", node.id)}>Open in the vault<//>
    </div>
    ${!links.length && html`<small>It is linked to nothing that is shown.</small>`}
    ${[...groups].map(([title, links]) => html`<${Links} key=${node.id + title} ...${{ title, links, onSelect }} />`)}
  `;
}

function heading({ relation, outward }) {
  if (!outward && Object.hasOwn(INWARD, relation)) return INWARD[relation];
  return `${outward ? "→" : "←"} ${relationName(relation)}`;
}

function Links({ title, links, onSelect }) {
  const [shown, setShown] = useState(LINKS_LISTED);
  return html`
    <h3>${title} <small>${number(links.length)}</small></h3>
    <div class="items" role="group" aria-label=${title}>
      ${links.slice(0, shown).map(
        ({ other }) => html`
          <button class="linked" onClick=${() => onSelect(other.id)}>
            <span class="clamp" dir="auto">${other.gist}</span> <${Origin} node=${other} />
          </button>
        `,
      )}
    </div>
    ${links.length > shown && html`<${Button} onClick=${() => setShown(shown + LISTED)}>Show more<//>`}
  `;
}

/** Who said it, and when. A name was said by no one. */
function Origin({ node: { kind, source, speaker, subject, at } }) {
  const about = subject && subject !== speaker && `about ${subject}`;
  const parts = [speaker ?? words(source), about, date(at)].filter(Boolean);
  return kind !== "entity" && html`<small>${parts.join(" · ")}</small>`;
}
