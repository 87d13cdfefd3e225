"""What a new project or plugin consists of."""

import json
import keyword
import re
import secrets
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from dormio import InputError, Memory, Settings, installed
from dormio.errors import suggest
from dormio_starter.files import render
from dormio_starter.source import Source

COMPONENTS = {
    "fastapi": (),
    "webapp": ("fastapi", "chats"),
    "chats": ("fastapi",),
    "billing": (),
    "postgres": (),
    "mongodb": (),
    "docker-compose": ("fastapi",),
    "sre-starter": (),
}
"""Each with those that it needs."""
KINDS = {
    "backend": "backends",
    "context-strategy": "context_strategies",
    "extractor": "extractors",
    "detector": "detectors",
    "phase": "phases",
    "domain": "domains",
}
"""Each with its hook."""
MAX_NAME = 40

_PLUGINS = {"billing": "budgets", "webapp": "traces", "mongodb": "mongodb", "sre-starter": "sre"}
_EXTRAS = {"fastapi": "server", "postgres": "postgres"}
_CONTRIB = {"mongodb": "mongodb", "sre-starter": "sre"}
_KEYS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "deepseek": "DEEPSEEK_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "ollama": "",
    "openai": "OPENAI_API_KEY",
}
_SECRETS = ("secret", "postgres_password", "mongodb_password")
# What a project may come to import, whether or not this environment has it.
_RESERVED = {"asyncpg", "conftest", "dormio", "fastapi", "jwt", "pymongo", "pytest", "test", "tests", "uvicorn", *_KEYS}


@dataclass(frozen=True)
class Plan:
    files: dict[str, str]
    commands: list[str]
    """What to try once it is installed."""


def plan_project(name: str, components: Sequence[str], model: str | None, source: Source) -> Plan:
    asked = [_one_of(word, COMPONENTS, "component") for word in " ".join(components).replace(",", " ").split()]
    chosen = {*asked, *(needed for component in asked for needed in COMPONENTS[component])}
    package = _slug(name).replace("-", "_")
    if package[0].isdigit() or keyword.iskeyword(package) or package in _RESERVED or _is_library(package):
        package = f"my_{package}"

    provider = _provider(model) if model else ""
    extras = [extra for component, extra in _EXTRAS.items() if component in chosen] + [provider] * bool(provider)
    contrib = [source.contrib(_CONTRIB[each]) for each in _CONTRIB if each in chosen]
    # Those need plain "dormio", which pip would look for in an index if only "dormio[extra]" had a source.
    requirements = [*([source.dormio()] if contrib and extras else []), source.dormio(extras), *contrib]
    values = {
        "name": package.replace("_", "-"),
        "package": package,
        "requirements": _lines(requirements),
        "enable": json.dumps([plugin for component, plugin in _PLUGINS.items() if component in chosen]),
        "model": json.dumps(model),
        "key": _KEYS.get(provider, ""),
    }
    facts = {"model": model, "key": values["key"], "git": source.url.startswith("git+"), "local": source.path}
    chosen |= {fact for fact, holds in facts.items() if holds}

    folders = ["common", "project", *(each for each in ("fastapi", "docker-compose") if each in chosen)]
    values |= _build_context(source)
    files = render(folders, values | {secret: secrets.token_hex(32) for secret in _SECRETS}, chosen)
    files[".env.example"] = render(["project"], values | dict.fromkeys(_SECRETS, ""), chosen)[".env"]
    commands = ["dormio doctor", f'python -m {package} "My boat is called Petrel."']
    if "webapp" in chosen:
        commands.append("dormio token --role owner    # signs you in at http://127.0.0.1:8000")
    if "fastapi" in chosen:
        commands.append(f"uvicorn {package}.app:create_app --factory --no-access-log")
    if chosen & {"postgres", "mongodb"}:
        commands.insert(0, "# start the databases, as README.md describes")
    return Plan(files, commands)


def plan_plugin(name: str, kind: str, source: Source) -> Plan:
    is_half = kind.lower() in ("context", "strategy")
    kind = "context-strategy" if is_half else _one_of(kind, KINDS, "kind of plugin")
    name = _slug(re.sub(r"^dormio[-_](?=[a-z0-9])", "", name, flags=re.IGNORECASE))
    package = f"dormio_{name.replace('-', '_')}"
    parts = Memory(Settings()).registry[KINDS[kind]]
    if name in {*installed(), *(part.name for part in parts)} or _is_library(package):
        raise InputError(f'the name "{name}" is taken by an installed plugin; choose another')
    values = {"name": name, "package": package, "kind": kind.replace("-", " ")}
    values["requirements"] = _lines([source.dormio()])
    return Plan(render(["common", "plugin", kind], values, {kind}), ["dormio plugins"])


def _slug(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9_. -]*[A-Za-z0-9])?", name) or len(name) > MAX_NAME:
        raise InputError(
            f"{name[:MAX_NAME]!r} cannot name a package; use up to {MAX_NAME} ASCII letters and digits, "
            "with '-' or '_' between them"
        )
    return re.sub(r"[. ]+", "-", name.lower())


def _is_library(module: str) -> bool:
    if module in sys.stdlib_module_names or module in sys.modules:
        return True
    spec = find_spec(module)
    return spec is not None and "site-packages" in Path(spec.origin or "").parts


def _one_of(word: str, known: Collection[str], what: str) -> str:
    if (plain := re.sub(r"[_ ]", "-", word.lower())) in known:
        return plain
    raise InputError(f'unknown {what} "{word[:MAX_NAME]}"; choose among {", ".join(known)}{suggest(plain, known)}')


def _provider(model: str) -> str:
    if not re.fullmatch(r"\w+:[!-~]+", model):
        raise InputError(f"write the model as provider:name, where the provider is one of {', '.join(_KEYS)}")
    return _one_of(model.partition(":")[0], _KEYS, "provider")


def _lines(requirements: Sequence[str]) -> str:
    return "\n".join(f"    {json.dumps(requirement)}," for requirement in requirements)


def _build_context(source: Source) -> dict[str, str]:
    """An image cannot see this machine's files, so the folder of a local source is mounted while it is built."""
    if source.path is None:
        return {}
    url = source.location.removeprefix("git+")
    folder, url = (source.path, url) if source.path.is_dir() else (source.path.parent, url.rpartition("/")[0])
    quoted = json.dumps(str(folder), ensure_ascii=False).replace("$", "$$")
    return {"source_folder": quoted, "source_url": url.rstrip("/")}
