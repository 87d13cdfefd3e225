// The graph on screen: sigma draws it with WebGL, from the places that the layout worker finds.
import { excerpt, relationName } from "../../lib/format.js";

const LAYOUT = new URL("layout.js", import.meta.url).href;
const policy = globalThis.trustedTypes?.createPolicy("layout", { createScriptURL: () => LAYOUT });
const LIBRARIES = ["graphology/graphology.umd.min.js", "sigma/sigma.min.js"];
// Up to FEW nodes, edges are named. Past MANY, everything is drawn finer.
const FEW = 30;
const MANY = 200;

/** The libraries are large, so only this screen runs them. With no WebGL sigma fails to load, and that is no fault. */
export async function loadLibraries() {
  try {
    await Promise.all(LIBRARIES.map((file) => import(`../../vendor/${file}`)));
  } catch (error) {
    if (document.createElement("canvas").getContext("webgl")) throw error;
  }
}

/** Points and hairlines are one draw call each. The usual shapes are instanced, which is very slow without a GPU. */
const plainShapes = () => ({
  nodeProgramClasses: { circle: Sigma.rendering.NodePointProgram },
  edgeProgramClasses: { line: Sigma.rendering.EdgeLineProgram },
  hideEdgesOnMove: true,
});

export class Drawing {
  #graph = new graphology.MultiDirectedGraph();
  #colors = new Map();
  #look = { colorOf: () => "muted", lit: null, selected: null };
  #labelled = [];
  #container;
  #sigma;
  #worker;

  /** Throws if the browser has no WebGL. */
  constructor(container, { nodes, edges }, { onSelect, onSettled }) {
    this.#container = container;
    this.#fill(nodes, edges);
    const few = nodes.length <= FEW;
    this.#sigma = new Sigma(this.#graph, container, {
      allowInvalidContainer: true,
      defaultEdgeType: few ? "arrow" : "line",
      renderEdgeLabels: few,
      ...(nodes.length > MANY && plainShapes()),
      labelFont: getComputedStyle(container).fontFamily,
      edgeLabelFont: getComputedStyle(container).fontFamily,
      labelSize: 12,
      edgeLabelSize: 10,
      labelWeight: "500",
      // One cell, so that labels come largest node first; #label then skips those that would overlap.
      labelGridCellSize: 100_000,
      labelDensity: nodes.length > MANY ? 24 : 80,
      labelRenderedSizeThreshold: 0,
      minEdgeThickness: 2,
      minCameraRatio: 0.02,
      maxCameraRatio: 3,
      stagePadding: few ? 70 : 36,
      defaultDrawNodeLabel: (context, node, settings) => this.#label(context, node, settings),
      defaultDrawNodeHover: (context, node, settings) => this.#label(context, node, settings, true),
      nodeReducer: (id, node) => this.#node(id, node),
      edgeReducer: (id, edge) => this.#edge(id, edge),
    });
    this.#sigma.on("beforeRender", () => (this.#labelled = []));
    this.#sigma.on("clickNode", ({ node }) => onSelect(node));
    this.#sigma.on("clickStage", () => onSelect(null));
    this.#sigma.on("enterNode", () => container.classList.add("pointing"));
    this.#sigma.on("leaveNode", () => container.classList.remove("pointing"));
    this.#arrange(edges, onSettled);
  }

  /** `colorOf(id)` names a colour of the stylesheet. Nodes outside `lit`, if it is given, fade. */
  paint(look = this.#look) {
    this.#look = look;
    this.#colors.clear();
    this.#sigma.setSetting("edgeLabelColor", { color: this.#color("muted") });
  }

  zoom(factor) {
    const camera = this.#sigma.getCamera();
    camera.animate({ ratio: camera.getBoundedRatio(camera.ratio / factor) });
  }

  fit() {
    this.#sigma.getCamera().animatedReset();
  }

  /** Bring a node into view, if it is outside. */
  reveal(id) {
    this.#sigma.refresh();
    const node = this.#sigma.getNodeDisplayData(id);
    const { x, y } = this.#sigma.framedGraphToViewport(node);
    const { width, height } = this.#sigma.getDimensions();
    if (x < 0 || y < 0 || x > width || y > height) this.#sigma.getCamera().animate({ x: node.x, y: node.y });
  }

  close() {
    this.#worker.terminate();
    this.#sigma.kill();
  }

  #fill(nodes, edges) {
    const graph = this.#graph;
    nodes.forEach(({ id, gist, speaker }, index) => {
      const [radius, angle] = [Math.sqrt(index + 0.5), index * 2.4];
      const label = excerpt(speaker ? `${speaker}: ${gist}` : gist, 32);
      graph.addNode(id, { label, x: radius * Math.cos(angle), y: radius * Math.sin(angle) });
    });
    for (const { source, target, relation } of edges) {
      graph.addEdge(source, target, { size: 1.5, label: relationName(relation) });
    }
    const room = Math.min(this.#container.clientWidth, this.#container.clientHeight) / Math.sqrt(nodes.length);
    const unit = Math.max(0.6, Math.min(room / 24, 3.2));
    const size = (id) => unit * Math.min(1.2 + Math.sqrt(graph.degree(id)), 6);
    graph.updateEachNodeAttributes((id, node) => ({ ...node, size: size(id) }));
  }

  #arrange(edges, onSettled) {
    const ids = this.#graph.nodes();
    this.#worker = new Worker(policy?.createScriptURL("") ?? LAYOUT);
    this.#worker.postMessage({ ids, links: edges.map(({ source, target }) => ({ source, target })) });
    this.#worker.onerror = onSettled;
    this.#worker.onmessage = ({ data: { places, done } }) => {
      let index = 0;
      this.#graph.updateEachNodeAttributes((_, node) => ({ ...node, ...places[index++] }));
      if (done) onSettled();
    };
  }

  #node(id, node) {
    const { colorOf, lit, selected } = this.#look;
    if (lit && !lit.has(id)) return { ...node, color: this.#color("line"), label: null };
    return { ...node, color: this.#color(colorOf(id)), highlighted: id === selected };
  }

  #edge(id, edge) {
    const { lit } = this.#look;
    if (!lit) return { ...edge, color: this.#color(this.#graph.size > 10 * MANY ? "line" : "edge") };
    if (this.#graph.extremities(id).every((end) => lit.has(end))) return { ...edge, color: this.#color("muted") };
    return { ...edge, color: this.#color("line"), label: null, hidden: this.#graph.order > MANY };
  }

  #label(context, { x, y, size, label }, { labelFont, labelSize, labelWeight }, strong = false) {
    if (!label) return;
    context.save();
    context.font = `${labelWeight} ${labelSize}px ${labelFont}`;
    Object.assign(context, { textAlign: "center", textBaseline: "middle", lineJoin: "round", lineWidth: 4 });
    const [ink, paper] = (strong ? ["surface", "text"] : ["text", "surface"]).map((name) => this.#color(name));
    const below = y + size + 12;
    const width = context.measureText(label).width + 14;
    const edge = context.canvas.clientWidth;
    if (x > 0 && x < edge) x = Math.max(width / 2, Math.min(x, edge - width / 2));
    const overlaps = (other) => Math.abs(other.below - below) < 15 && Math.abs(other.x - x) < (other.width + width) / 2;
    context.fillStyle = context.strokeStyle = paper;
    if (strong) {
      context.beginPath();
      context.roundRect(x - width / 2, below - 10, width, 20, 6);
      context.fill();
    } else if (this.#labelled.some(overlaps)) {
      return context.restore();
    } else {
      this.#labelled.push({ x, below, width });
      context.strokeText(label, x, below);
    }
    context.fillStyle = ink;
    context.fillText(label, x, below);
    context.restore();
  }

  /** A canvas cannot read a custom property, so the container resolves it for the present theme. */
  #color(name) {
    if (!this.#colors.has(name)) {
      this.#container.style.color = `var(--${name})`;
      this.#colors.set(name, getComputedStyle(this.#container).color);
    }
    return this.#colors.get(name);
  }
}
