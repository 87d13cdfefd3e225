"""The skills that sleep drafts from solved runs: python -m tests.bench.sleep_skills RUNS.jsonl

Each line is {"solved": true or false, "messages": [...]}. Leaks are counted against every name, id, email and address
in the runs' tool results.
"""

import asyncio
import json
import re
import sys
import tempfile
from pathlib import Path

from dormio import Memory
from dormio_skills import Skills

SCOPE = "org:bench"
DETAIL = re.compile(r'"\w*(?:name|id|email|address\d?|zip|dob|city)": "([^"]+)"')


async def main(path):
    runs = [run["messages"] for run in map(json.loads, path.read_text(encoding="utf-8").splitlines()) if run["solved"]]
    details = {value for run in runs for m in run if m["role"] == "tool" for value in DETAIL.findall(m["content"])}
    with tempfile.TemporaryDirectory() as folder:
        async with Memory.open(f"{folder}/m.db", embedder="off") as memory:
            for number, messages in enumerate(runs):
                await memory.add_messages(SCOPE, messages, conversation=str(number))
            await memory.sleep(SCOPE)
            skills = await Skills(memory).list(SCOPE)
    for skill in skills:
        print(f"{skill.successes:3}  {' -> '.join(skill.steps)}", *skill.requests, sep="\n       ")
    shown = " ".join(words for skill in skills for words in (skill.text, *skill.requests))
    leaks = sum(bool(re.search(rf"\b{re.escape(detail)}\b", shown, re.IGNORECASE)) for detail in details)
    print(f"{len(skills)} skills from {len(runs)} runs hold {leaks} of {len(details)} customer details")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
