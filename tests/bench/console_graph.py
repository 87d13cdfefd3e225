"""How smoothly the console's graph pans at 2,000 nodes, beside the same screen at 20.

python -m tests.bench.console_graph [ROUNDS]
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time

import networkx
from tests.plugins.console.harness import SECRET, Console, chromium, serving

from dormio import Agent, Changes, Edge, Record
from dormio_server import JwtVerifier, create_app

SIZES = (20, 2000)
ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 1
FRAMES = 40
# Drags the stage by a step in each frame, and returns the time between frames.
DRAG = """async (frames) => {
    const stage = document.querySelector(".sigma-mouse"), times = [];
    const send = (type, step) => stage.dispatchEvent(new MouseEvent(type, {
        bubbles: true, buttons: 1, clientX: 260 + 3 * step, clientY: 90 + step }));
    send("mousedown", 0);
    for (let step = 1; step <= frames; step++) {
        send("mousemove", step);
        times.push(await new Promise(requestAnimationFrame));
    }
    send("mouseup", frames);
    return times.slice(1).map((time, index) => time - times[index]);
}"""


async def fill(memory, scope, size):
    network = networkx.powerlaw_cluster_graph(size, 2, 0.6, seed=1)
    records = [Record(id=f"n{node}", kind="entity", text=f"Thing {node}") for node in network]
    edges = [Edge(source=f"n{a}", relation="KNOWS", target=f"n{b}") for a, b in network.edges]
    await memory.commit(scope, Changes(add=records, link=edges))
    return len(edges)


async def measure(browser, url, size):
    console = Console(await browser.new_page(viewport={"width": 1280, "height": 800}), url)
    await console.sign_in(f"size:{size}")
    began = time.perf_counter()
    await console.visit("graph")
    await console.drawn()
    settled = time.perf_counter() - began

    devtools = await console.page.context.new_cdp_session(console.page)
    await devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    async def busy():
        metrics = (await devtools.send("Performance.getMetrics"))["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    picture, before = await console.page.screenshot(), await busy()
    gaps = await console.page.evaluate(DRAG, FRAMES)
    work = (await busy() - before) * 1000 / FRAMES
    assert picture != await console.page.screenshot(), "the drag moved nothing"
    assert console.faults == []
    await console.page.close()
    return settled, statistics.median(gaps), work


async def main():
    with tempfile.TemporaryDirectory() as folder:
        agent = Agent(None, store=f"{folder}/memory.db", embedder="off", config={"disable": ["scheduler"]})
        async with serving(create_app(agent, JwtVerifier(SECRET))) as url, chromium() as browser:
            edges = {size: await fill(agent.memory, f"size:{size}", size) for size in SIZES}
            rounds = [{size: await measure(browser, url, size) for size in SIZES} for _ in range(ROUNDS)]
    for size in SIZES:
        settled, gap, work = map(statistics.median, zip(*(each[size] for each in rounds), strict=True))
        print(f"{size} nodes, {edges[size]} edges: ready in {settled:.1f} s; {gap:.0f} ms a frame, {work:.1f} ms CPU")
    print(f"load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    asyncio.run(main())
