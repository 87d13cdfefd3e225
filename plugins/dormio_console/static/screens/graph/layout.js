// A worker that places the nodes, so that the page stays responsive meanwhile.
importScripts(...["dispatch", "quadtree", "timer", "force"].map((name) => `../../vendor/d3-${name}/d3-${name}.min.js`));

const TICKS = 150;
const REPORT_MS = 1000;

onmessage = ({ data: { ids, links } }) => {
  const nodes = ids.map((id) => ({ id }));
  const simulation = d3
    .forceSimulation(nodes)
    .force("link", d3.forceLink(links).id((node) => node.id).distance(40))
    .force("charge", d3.forceManyBody().strength(-90).theta(1.1))
    .force("x", d3.forceX().strength(0.05))
    .force("y", d3.forceY().strength(0.08))
    .alphaDecay(1 - 0.001 ** (1 / TICKS))
    .stop();
  let reported = performance.now();
  for (let tick = 1; tick <= TICKS; tick++) {
    simulation.tick();
    if (tick < TICKS && performance.now() - reported < REPORT_MS) continue;
    postMessage({ places: nodes.map(({ x, y }) => ({ x, y })), done: tick === TICKS });
    reported = performance.now();
  }
};
