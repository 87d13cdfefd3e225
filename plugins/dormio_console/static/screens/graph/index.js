import { path } from "../../lib/api.js";
import { count, excerpt, words } from "../../lib/format.js";
import { useListener, useLoad, useSession } from "../../lib/hooks.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../../lib/preact.js";
import { go } from "../../lib/route.js";
import { Button, Empty, Loaded } from "../../parts/basics.js";
import { Picker } from "../../parts/picker.js";
import { Drawing, loadLibraries } from "./drawing.js";
import { clusterColor, Overview, Selection } from "./panel.js";

/** With an `id`, that record's neighbourhood; otherwise the whole graph. Either may give way to paths. */
export function Graph({ id }) {
  const { api } = useSession();
  const [depth, setDepth] = useState(1);
  const [ends, setEnds] = useState(null);
  const [selected, setSelected] = useState(id ?? null);
  const [loose, setLoose] = useState(false);
  const [picking, setPicking] = useState(null);
  const whole = useLoad(() => Promise.all([api.get("graph"), api.all("graph/clusters"), loadLibraries()]));
  const part = useLoad(async () => {
    if (ends) return joined((await api.get("graph/paths", { ...ends, limit: 5 })).items);
    return id ? api.get(path`graph/nodes/${id}/neighborhood`, { depth, max_nodes: 2000 }) : null;
  }, [id, depth, ends]);
  const overview = useMemo(() => whole.data && (loose ? whole.data[0] : linked(whole.data[0])), [whole.data, loose]);
  useLayoutEffect(() => {
    setEnds(null);
    setSelected(id ?? null);
  }, [id]);

  function around(node) {
    setEnds(null);
    go("graph", node);
  }
  function choose(node) {
    if (picking === "end") setEnds({ source: selected, target: node });
    else if (!(part.data ?? overview).nodes.some((shown) => shown.id === node)) around(node);
    setSelected(picking === "end" ? null : node);
  }
  const options = () =>
    whole.data[0].nodes.map(({ id, text, speaker, kind }) => ({
      title: text,
      note: speaker ?? words(kind),
      pick: () => choose(id),
    }));

  const draw = ([, clusters]) => html`
    <${Loaded} state=${part}>
      ${(graph) =>
        (graph ?? overview).nodes.length
          ? html`<${View} graph=${graph ?? overview} clusters=${clusters} selected=${selected}
              onSelect=${setSelected} onAround=${around} onPath=${() => setPicking("end")} />`
          : html`<${Nothing} isPath=${Boolean(graph)} />`}
    <//>
  `;
  return html`
    <div class="graph">
      <header class="bar">
        <h1 class="line">${ends ? "Shortest paths" : id ? "Neighbourhood" : "Graph"}</h1>
        ${id && !ends &&
        html`<select aria-label="Depth" value=${depth} onChange=${(event) => setDepth(Number(event.target.value))}>
          ${[1, 2, 3, 4].map((steps) => html`<option value=${steps}>${count(steps, "step")}</option>`)}
        </select>`}
        ${!id && !ends && whole.data?.[0].edges.length > 0 &&
        html`<label class="inline">
          <input type="checkbox" checked=${loose} onChange=${(event) => setLoose(event.target.checked)} />Show unlinked
        </label>`}
        ${(id || ends) && html`<${Button} icon="arrow-left" onClick=${() => around(null)}>Whole graph<//>`}
        <${Button} icon="search" aria-keyshortcuts="/" disabled=${!whole.data} onClick=${() => setPicking("node")}>
          Find
        <//>
      </header>
      <${Loaded} state=${whole}>${draw}<//>
      ${picking &&
      html`<${Picker} title=${picking === "end" ? "Find a path to" : "Find a node"} placeholder="Part of its text"
        options=${options()} onClose=${() => setPicking(null)} />`}
    </div>
  `;
}

const Nothing = ({ isPath }) =>
  isPath
    ? html`<${Empty} icon="route" title="No path joins them">They are not linked within six steps.<//>`
    : html`<${Empty} icon="waypoints" title="There is nothing to draw yet">
        Facts appear here as they are learned, and sleep links them to the people, places and things that they name.
      <//>`;

/** Without the nodes that have no edge, unless that is all of them. */
function linked(graph) {
  const ends = new Set(graph.edges.flatMap(({ source, target }) => [source, target]));
  return ends.size ? { ...graph, nodes: graph.nodes.filter(({ id }) => ends.has(id)) } : graph;
}

function joined(paths) {
  const distinct = (name) => [...new Map(paths.flatMap((path) => path[name]).map((item) => [item.id, item])).values()];
  return { nodes: distinct("nodes"), edges: distinct("edges"), paths };
}

function View({ graph, clusters, selected, onSelect, onAround, onPath }) {
  const stage = useRef();
  const drawing = useRef();
  const [state, setState] = useState("arranging");
  const [cluster, setCluster] = useState(null);
  const nodes = useMemo(() => new Map(graph.nodes.map((node) => [node.id, node])), [graph]);
  const colors = useMemo(
    () => new Map(clusters.flatMap(({ nodes }, index) => nodes.map((id) => [id, clusterColor(index)]))),
    [clusters],
  );
  const node = nodes.get(selected);
  const edges = node ? graph.edges.filter(({ source, target }) => source === selected || target === selected) : [];

  useLayoutEffect(() => {
    setState("arranging");
    setCluster(null);
    try {
      drawing.current = new Drawing(stage.current, graph, { onSelect, onSettled: () => setState("settled") });
    } catch {
      drawing.current = null;
      setState("unsupported");
    }
    return () => drawing.current?.close();
  }, [graph]);

  useLayoutEffect(() => {
    const near = node && [selected, ...edges.flatMap(({ source, target }) => [source, target])];
    // In a neighbourhood everything is of interest, so nothing fades.
    const lit = cluster?.nodes ?? (graph.nodes.length > edges.length * 3 + 12 ? near : null);
    drawing.current?.paint({ colorOf: (id) => colors.get(id) ?? "faint", lit: lit ? new Set(lit) : null, selected });
    if (node) drawing.current?.reveal(selected);
  }, [graph, selected, cluster]);
  useLayoutEffect(() => setCluster(null), [selected]);

  const repaint = () => drawing.current?.paint();
  useListener(useMemo(() => matchMedia("(prefers-color-scheme: dark)"), []), "change", repaint);
  useLayoutEffect(() => {
    const theme = new MutationObserver(repaint);
    theme.observe(document.documentElement, { attributeFilter: ["data-theme"] });
    return () => theme.disconnect();
  }, []);

  const summary = `${count(graph.nodes.length, "node")}, ${count(graph.edges.length, "link")}`;
  const about = node ? `${summary}; selected: ${excerpt(node.text, 60)}` : summary;
  return html`
    <div class="graph-body">
      <div class="stage">
        <div ref=${stage} class="canvas" role="img" aria-label=${about} aria-busy=${state === "arranging"} />
        ${state === "unsupported"
          ? html`<${Empty} icon="waypoints" title="This browser has no WebGL">
              The graph cannot be drawn, but Find, the clusters, neighbourhoods and paths work as lists.
            <//>`
          : html`<div class="zoom">
              <${Button} icon="zoom-in" label="Zoom in" data-repeats onClick=${() => drawing.current.zoom(1.6)} />
              <${Button} icon="zoom-out" label="Zoom out" data-repeats onClick=${() => drawing.current.zoom(1 / 1.6)} />
              <${Button} icon="scan" label="Fit to the window" onClick=${() => drawing.current.fit()} />
            </div>`}
        <small class="caption">
          ${summary}${graph.truncated && " (the rest is left out)"}${state === "arranging" && " · arranging…"}
        </small>
      </div>
      <aside class="panel stack" aria-label="Graph details">
        ${node
          ? html`<${Selection} ...${{ node, edges, nodes, onSelect, onAround, onPath }} />`
          : html`<${Overview} ...${{ graph, nodes, clusters, cluster, onSelect }} onCluster=${setCluster} />`}
      </aside>
    </div>
  `;
}
