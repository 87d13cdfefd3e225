import asyncio
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from dormio import Memory, ModelError
from dormio_onnx import DEFAULT_MODEL, FULL, QUANTISED, OnnxEmbedder, Settings

ANA = "user:ana"
WITH_FULL = {"plugins": {"onnx": {"file": FULL}}}
PROGRAM = """
import asyncio, dormio
async def main():
    async with dormio.Memory.open() as memory:
        await memory.remember("user:ana", "Keeps bees")
        for _ in range(2):
            hits = await memory.recall("user:ana", "bees")
        print(*(reason.signal for reason in hits[0].why))
asyncio.run(main())
"""


@pytest.fixture(scope="module")
def folder():
    try:
        for file in (QUANTISED, FULL):
            asyncio.run(OnnxEmbedder(settings=Settings(file=file)).embed(["ready"]))
    except ModelError as error:
        pytest.skip(str(error))
    return Path(hf_hub_download(DEFAULT_MODEL, "tokenizer.json", local_files_only=True)).parent


@pytest.fixture
def hub():
    """A hub that serves the files of `hub.folder`, or without one hangs up."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            hub.requests.append(self.path)
            if hub.folder and "/resolve/" in self.path:
                self.file = hub.folder / self.path.split("/", 5)[5]
                self.send_response(200)
                self.send_header("Content-Length", str(self.file.stat().st_size))
                self.send_header("ETag", self.file.stem)
                self.send_header("X-Repo-Commit", "0" * 40)
                self.end_headers()
                return True
            return False

        def do_GET(self):
            if self.do_HEAD():
                self.wfile.write(self.file.read_bytes())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.requests, hub.folder = [], None
        threading.Thread(target=hub.serve_forever, args=(0.01,)).start()
        yield hub
        hub.shutdown()


def run_against(hub, program=PROGRAM):
    variables = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": "cache", "HF_HUB_OFFLINE": "0"}
    return subprocess.run(
        [sys.executable, "-c", program], env=os.environ | variables, capture_output=True, text=True, check=True
    )


def test_first_use_announces_the_download_and_later_ones_leave_the_hub_alone(hub, folder):
    hub.folder = folder
    assert f"Downloading the embedder {DEFAULT_MODEL} (23 MB" in run_against(hub).stderr
    hub.requests.clear()
    again = run_against(hub)
    assert "meaning" in again.stdout
    assert (again.stderr, hub.requests) == ("", [])


def test_with_no_hub_recall_works_by_keyword_and_says_so_once(hub):
    result = run_against(hub)
    assert "keywords" in result.stdout
    assert result.stderr.count("cannot download the embedder") == 1


def test_with_no_hub_the_full_model_stands_in_if_it_is_cached(hub, folder):
    hub.folder = folder
    chooses_full = PROGRAM.replace("open()", f"open(config={WITH_FULL})")
    assert "(90 MB" in run_against(hub, chooses_full).stderr
    hub.folder = None
    offline = run_against(hub)
    assert "meaning" in offline.stdout
    assert offline.stderr == ""


async def test_vectors_of_the_full_model_serve_the_quantised_one(folder):
    async with Memory.open(config=WITH_FULL) as memory:
        await memory.remember(ANA, "Allergic to peanuts")
    async with Memory.open() as memory:
        assert memory.host("onnx").embedder == "onnx:Xenova/all-MiniLM-L6-v2"
        assert await memory.embed_missing(ANA) == 0
        assert "peanuts" in await memory.context(ANA, "what can't I eat?")


async def test_a_folder_may_hold_the_quantised_file_alone(folder, tmp_path):
    for name in (QUANTISED, "tokenizer.json"):
        shutil.copy(folder / name, tmp_path)
    assert np.array_equal(await OnnxEmbedder(str(tmp_path)).embed(["bees"]), await OnnxEmbedder().embed(["bees"]))


@pytest.mark.parametrize("file", [FULL, QUANTISED])
async def test_a_vector_does_not_depend_on_the_rest_of_its_batch(folder, file):
    texts = ["short", "a much longer text " * 500, "", "\0 \ud800 🐝", "middling in length, this one"]
    embedder = OnnxEmbedder(str(folder), Settings(file=file))
    alone = [(await embedder.embed([text]))[0] for text in texts]
    assert np.allclose(await embedder.embed(texts), alone, atol=1e-4)


async def test_a_folder_without_the_model_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"has no onnx/model\.onnx"):
        await OnnxEmbedder(str(tmp_path)).embed(["x"])


def test_a_setting_that_changes_the_vectors_changes_the_name():
    variants = [Settings(), Settings(pooling="cls"), Settings(text_prefix="passage: "), Settings(threads=1)]
    assert len({OnnxEmbedder(settings=settings).name for settings in variants}) == 3


@pytest.mark.parametrize(
    ("fact", "query"),
    [("Allergic to peanuts", "what can't I eat?"), ("I work as a nurse", "what is my job?")],
)
async def test_in_a_tiny_scope_a_paraphrase_is_relevant_and_other_things_are_not(folder, fact, query):
    async with Memory.open() as memory:
        await memory.remember(ANA, fact)
        assert fact in await memory.context(ANA, query)
        assert await memory.context(ANA, "How do volcanoes form?") == ""
        await memory.remember(ANA, "The spare tyre is flat")
        assert "tyre" not in await memory.context(ANA, query)


async def test_one_relevant_message_does_not_bring_a_short_chat_in_with_it(folder):
    chat = ["My name is Ana and I live in Porto.", "I keep bees on my roof", "where do I live?", "what is my name"]
    async with Memory.open() as memory:
        await memory.add_messages(ANA, [{"role": "user", "content": text} for text in chat])
        insects, home = [await memory.context(ANA, query) for query in ("what insects do I have?", "where do I live?")]
    assert ("bees" in insects, "Porto" in insects, "where" in insects) == (True, False, False)
    assert ("Porto" in home, "bees" in home, "what" in home) == (True, False, False)


FORKS = """
import os, signal, sys
from dormio.blocking import Memory
memory = Memory.open(config={"plugins": {"onnx": {"threads": 2, "file": sys.argv[1]}}})
memory.remember("user:ana", "Keeps bees")
if not os.fork():
    signal.alarm(120)
    print(*(reason.signal for reason in memory.recall("user:ana", "honey")[0].why))
    sys.exit()
sys.exit(os.wait()[1] != 0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.parametrize("file", [FULL, QUANTISED])
def test_a_forked_worker_embeds_and_exits_though_its_parent_had_loaded_the_model(folder, file):
    done = subprocess.run([sys.executable, "-c", FORKS, file], capture_output=True, text=True)
    assert done.returncode == 0 and "meaning" in done.stdout, done.stderr
