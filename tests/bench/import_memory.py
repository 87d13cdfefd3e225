"""Peak memory of `dormio import` on a Claude export written on one line, beside `json.load` of the same file.

python tests/bench/import_memory.py [--megabytes 256] [--message-bytes 8000] [--kept 0.1] [--embedder off]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MESSAGES_IN_A_CONVERSATION = 20


def write_export(path: Path, megabytes: int, message_bytes: int, kept: float) -> None:
    """`kept` is the share that is message text; the rest is reasoning, which is parsed and then left out."""
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(20_000)] + ["🐝" * 2]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    stock = " ".join(chance.choices(words, weights, k=1_000_000))

    def prose(length: float) -> str:
        start = chance.randrange(len(stock) - message_bytes)
        return stock[start : start + int(length)]

    def message(index: int) -> dict:
        reasoning = {"type": "thinking", "thinking": "🐝" + prose(message_bytes * (1 - kept))}
        return {
            "uuid": f"{chance.getrandbits(64):x}",
            "sender": "assistant" if index % 2 else "human",
            "created_at": f"2024-03-01T09:{index:02}:00Z",
            "content": [reasoning, {"type": "text", "text": prose(message_bytes * kept)}],
        }

    with path.open("wb") as file:
        while file.tell() < megabytes * 1_000_000:
            chat = {"uuid": str(file.tell()), "chat_messages": list(map(message, range(MESSAGES_IN_A_CONVERSATION)))}
            file.write((b"," if file.tell() else b"[") + json.dumps(chat, ensure_ascii=False).encode())
        file.write(b"]")


def measure(name: str, *arguments: str, **variables: str) -> None:
    started = time.monotonic()
    process = subprocess.Popen([sys.executable, *arguments], env=os.environ | variables)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    seconds = f"{usage.ru_utime + usage.ru_stime:.0f} s of processor time, {time.monotonic() - started:.0f} s in all"
    print(f"{name}: peak {usage.ru_maxrss * 1024 / 1e6:.0f} MB, {seconds}, load {os.getloadavg()[0]:.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=256)
    parser.add_argument("--message-bytes", type=int, default=8000)
    parser.add_argument("--kept", type=float, default=0.1)
    parser.add_argument("--embedder", default="", help="the default embedder, if not given")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "conversations.json")
        write_export(export, options.megabytes, options.message_bytes, options.kept)
        variables = {"DORMIO_STORE": f"{folder}/memory.db", "DORMIO_EMBEDDER": options.embedder}
        measure("dormio import", "-m", "dormio", "import", str(export), **variables)
        measure("json.load", "-c", "import json, sys; json.load(open(sys.argv[1], encoding='utf-8'))", str(export))


if __name__ == "__main__":
    main()
