"""Writes the pages of this folder from the code: `python docs/reference/generate.py`.

A page shows a class's docstring and the first paragraph of any other, so that is where to change its words.
"""

import ast
import importlib
import inspect
import json
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import chdir
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel

import dormio
from dormio import events
from dormio.contracts.hooks import PROTOCOLS, Hooks
from dormio.hosting.discovery import catalogue
from dormio_mcp_server.tools import FOR_USER, OWN
from dormio_server import JwtVerifier, create_app

FOLDER = Path(__file__).resolve().parent
COMMAND = "python docs/reference/generate.py"
Lines = Iterator[str]

# A class in full has its members' docstrings, and one in brief only its members. Other public names are only listed.
API_IN_FULL = "Memory Agent Record Query Changes Briefing ToolCall"
API_IN_BRIEF = "Scope Edge Committed Hit Reply Pause Finding ScriptedModel Reminders ActiveMemories Skills Runs Domains"
HOOKS_IN_FULL = "Contribution Monitor Sleep Turn Part Prompt Exchange"
HOOKS_IN_BRIEF = "Preference SleepReport PhaseReport Host State Draft Policy Search Portion Forgetting"
HOOKS_IN_BRIEF += " Entry Step ModelCall ToolResult"
FUNCTIONS = "tool stable_id count_tokens calls plugin assert_admitted with_memory import_file answer mint"
PLUMBING = {"listeners", "attachments", "stateless", "position", "past", "heard", "proposed"}  # members left out
SHARED_OPTIONS = {"--scope", "--store", "--json"}


def summary(text: str | None) -> str:
    return " ".join(inspect.cleandoc(text or "").split("\n\n")[0].split())


def first_sentence(text: str | None) -> str:
    return summary(text).split(". ")[0].rstrip(".") + "."


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def item(term: str, text: str) -> str:
    return f"- `{term}`: {text}" if text else f"- `{term}`"


def syntax(thing: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def fields(cls: type) -> list[tuple[ast.AnnAssign, str]]:
    """The class's own public fields, each with the docstring that follows it."""
    body, found = syntax(cls).body, []
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign) and not ast.unparse(node.target).startswith("_"):
            found.append((node, summary(ast.literal_eval(following.value)) if isinstance(following, ast.Expr) else ""))
    return found


def field(node: ast.AnnAssign) -> str:
    """A field with its default, or with its type where the default would not tell it."""
    name, kind, default = ast.unparse(node.target), ast.unparse(node.annotation), node.value
    if isinstance(default, ast.Call):
        default = next((keyword.value for keyword in default.keywords if keyword.arg == "default"), None)
    if default is None or ast.unparse(default) == "()":
        return f"{name}: {kind}" if kind not in ("str", "Scope") else name
    if len(ast.unparse(default)) > 40:
        return name
    return f"{name}: {kind} = {ast.unparse(default)}" if "Literal" in kind else f"{name}={ast.unparse(default)}"


def signature(node: ast.FunctionDef | ast.AsyncFunctionDef, name: str = "") -> str:
    """A call as it is written. Only arguments of Dormio's own types keep their annotation."""
    arguments = node.args
    for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, arguments.vararg, arguments.kwarg):
        if argument and argument.annotation and ast.unparse(argument.annotation) not in {*dormio.__all__} - {"Scope"}:
            argument.annotation = None
    listed = ast.unparse(arguments).removeprefix("self").removeprefix("cls").lstrip(", /")
    returns = ast.unparse(node.returns) if node.returns else "None"
    if any(ast.unparse(decorator) == "property" for decorator in node.decorator_list):
        return f"{node.name}: {returns}"
    waits = isinstance(node, ast.AsyncFunctionDef) and not returns.startswith(("Async", "Events"))
    return f"{'await ' * waits}{name or node.name}({listed})" + (
        "" if returns in ("None", "Self") else f" -> {returns}"
    )


def members(cls: type) -> Iterator[tuple[str, str]]:
    """Each public field and method as it is written, with its docstring."""
    yield from ((field(node), text) for node, text in fields(cls) if ast.unparse(node.target) not in PLUMBING)
    for node in syntax(cls).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name not in PLUMBING:
            if node.name == "__init__" and cls is dormio.Agent:
                yield signature(node, cls.__name__), ""
            elif not node.name.startswith("_"):
                yield signature(node), summary(ast.get_docstring(node))


def located(name: str) -> tuple[str, Any]:
    """A public name, with its module unless that is `dormio`, and what it names."""
    module, thing = next((module, names[name]) for module, names in public_names().items() if name in names)
    return name if module == "dormio" else f"{module}.{name}", thing


def described(name: str, *, in_full: bool) -> Lines:
    title, cls = located(name)
    yield f"\n## {title}\n"
    if not in_full:
        yield ", ".join(f"`{term.partition(' -> ')[0]}`" for term, _ in members(cls))
        return
    if text := ast.get_docstring(syntax(cls)):
        yield f"{text}\n"
    if bare := [term for term, text in members(cls) if not text]:
        yield f"- {code(bare)}"
    yield from (item(term, text) for term, text in members(cls) if text)


def setting_lines(model: type[BaseModel], prefix: str = "") -> Lines:
    owners = [cls for cls in reversed(model.__mro__) if issubclass(cls, BaseModel) and cls is not BaseModel]
    texts = {ast.unparse(node.target): text for cls in owners for node, text in fields(cls)}
    for name, info in model.model_fields.items():
        if not texts[name]:
            raise ValueError(f"{model.__module__}: give the setting {name} a docstring, on the line below it")
        default = info.get_default(call_default_factory=True)
        shown = "" if default in (None, "", (), [], {}) else json.dumps(default)
        if get_origin(info.annotation) is Literal:
            shown = " or ".join([shown, *(json.dumps(each) for each in get_args(info.annotation) if each != default)])
        yield f"- `{prefix}{name}`{f' ({shown})' if shown else ''}: {texts[name]}"
        if name == "mcp_servers":
            yield from (f"  {line}" for line in setting_lines(get_args(info.annotation)[1]))


def settings(agent: dormio.Agent) -> Lines:
    yield "# Settings\n\nThe default stands first in the brackets."
    yield "[The guide](../guide/01-start.md#settings) says where settings go.\n"
    yield from setting_lines(dormio.Settings)
    for name, plugin in sorted(agent.memory.registry.plugins.items()):
        if type(plugin.host.settings).model_fields:
            yield f"\n## plugins.{name}\n"
            yield from setting_lines(type(plugin.host.settings))


def command_lines(path: str, command: Any, explained: set[tuple[str, str]]) -> Lines:
    """A command and its flags. A flag that an earlier command has explained is only named."""
    if inner := getattr(command, "commands", None):
        for name, each in inner.items():
            yield from command_lines(f"{path} {name}", each, explained)
        return
    usage, flags = [path], []
    for each in command.params:
        flag = "/".join([each.opts[0], *each.secondary_opts])
        if each.param_type_name == "argument":
            usage.append(each.name.upper() if each.required else f"[{each.name.upper()}]")
        elif flag not in SHARED_OPTIONS and (not each.help or (flag, each.help) in explained):
            usage.append(f"[{flag}]")
        elif flag not in SHARED_OPTIONS:
            explained.add((flag, each.help))
            flags.append(f"  {item(flag, each.help)}")
    yield item(" ".join(usage), summary(command.help))
    yield from flags


def commands(agent: dormio.Agent) -> Lines:
    yield "# Commands\n\nEach follows `dormio`. Most also take `--scope` (`user:local` by default), `--store` and"
    yield "`--json`. A mistake exits with status 2.\n"
    explained: set[tuple[str, str]] = set()
    for command in sorted(agent.memory.registry["commands"], key=lambda command: command.name):
        group = command.run
        if not isinstance(group, typer.Typer):
            group = typer.Typer(add_completion=False)
            group.command(command.name)(command.run)
        yield from command_lines(command.name, typer.main.get_command(group), explained)


@cache
def public_names() -> dict[str, dict[str, Any]]:
    packages = sorted(folder.parent.name for folder in FOLDER.parents[1].glob("plugins/*/__init__.py"))
    kernel = [f"dormio.{name}" for name in ("blocking", "cli", "testing", "testing.stores", "text", "text.messages")]
    modules = map(importlib.import_module, ["dormio", *kernel, *packages])
    return {each.__name__: {name: getattr(each, name) for name in each.__all__} for each in modules if each.__all__}


def api(agent: dormio.Agent) -> Lines:
    yield "# Python API\n\nThe [public names](#all-public-names) keep working from one release to the next, as do"
    yield "settings, hooks, commands and routes. `help()` gives each one's full docstring."
    for name in (*API_IN_FULL.split(), *API_IN_BRIEF.split()):
        yield from described(name, in_full=name in API_IN_FULL.split())
    yield "\n## Functions\n"
    for title, function in map(located, FUNCTIONS.split()):
        yield item(signature(syntax(function), title), summary(function.__doc__))
    yield "\n## Errors\n"
    errors = [each for each in public_names()["dormio"].values() if inspect.isclass(each)]
    yield from (item(each.__name__, summary(each.__doc__)) for each in errors if issubclass(each, Exception))
    yield "\n## All public names\n"
    yield from (item(module, ", ".join(names)) for module, names in public_names().items())


def hooks(agent: dormio.Agent) -> Lines:
    yield "# Hooks\n\nEach hook returns a list of objects that have a `name`. The types are imported from `dormio`.\n"
    for kind, protocol in PROTOCOLS.items():
        link = f"[{protocol.__name__}](#{protocol.__name__.lower()})"
        yield item(f"dormio_{kind}", f"{summary(getattr(Hooks, f'dormio_{kind}').__doc__)} {link}")
    declared = [f"dormio_{hook.name}" for hook in agent.memory.registry["hooks"]]
    yield f"\nBuilt-in plugins declare [more](../guide/16-more-hooks.md): {code(sorted(set(declared)))}."
    protocols = [protocol.__name__ for protocol in (*PROTOCOLS.values(), dormio.Embedder)]
    for name in dict.fromkeys([*protocols, *HOOKS_IN_FULL.split(), *HOOKS_IN_BRIEF.split()]):
        yield from described(name, in_full=name not in ("Approver", *HOOKS_IN_BRIEF.split()))


def event_list(agent: dormio.Agent) -> Lines:
    yield "# Events\n\nEach has a `type`, a `scope` and a `run`. Those with no package are in `dormio.events`.\n"
    named = {"": vars(events)} | {f"{module}.": names for module, names in public_names().items()}
    for module, names in named.items():
        for name, cls in names.items():
            if inspect.isclass(cls) and issubclass(cls, events.Event) and cls is not events.Event:
                own = ", ".join(ast.unparse(node.target) for node, _ in fields(cls))
                text = summary(ast.get_docstring(syntax(cls)))
                yield f"- `{cls.type}`, `{module}{name}({own})`{f': {text}' if text else ''}"


def routes(agent: dormio.Agent) -> Lines:
    yield "# HTTP routes and MCP tools\n\nA running service describes each route, with its body and its answer, at"
    yield "`/openapi.json`. Paths are under `/api/v1`, except those of OpenAI and health.\n"
    verifier = JwtVerifier("a secret that signs nothing: 0123456789")
    areas = defaultdict(list)
    for path, methods in create_app(agent, verifier).openapi()["paths"].items():
        area = next(iter(methods.values()))["tags"][0]
        areas[area].append(f"{'/'.join(methods).upper()} {path.removeprefix('/api/v1')}")
    for area, paths in areas.items():
        yield f"- **{area}**: {code(paths)}"
    yield "\n## MCP tools\n"
    for tool in (*OWN, FOR_USER, *(each.item for each in agent.memory.registry.collect("mcp_tools"))):
        parameters = list(inspect.signature(tool.run).parameters)[1:]
        yield item(
            f"{tool.run.__name__}({', '.join(parameters)})",
            first_sentence(tool.describe() if tool.describe else tool.run.__doc__),
        )


def plugins(agent: dormio.Agent) -> Lines:
    yield "# Built-in plugins\n\nThose marked * are off until `enable` names them.\n"
    known = catalogue()
    for name in known.built_in:
        text = first_sentence(known.plugins[name][0].load().__doc__)
        yield f"- `{name}`{'*' * (name in known.opt_in)}: {text}"


def pages() -> dict[str, str]:
    """Each page's text, by the name of its file."""
    with tempfile.TemporaryDirectory() as empty, chdir(empty):  # away from any dormio.toml
        agent = dormio.Agent(store=":memory:", config={"enable": catalogue().built_in})
        writers = {"settings": settings, "commands": commands, "api": api, "hooks": hooks}
        writers |= {"events": event_list, "routes": routes, "plugins": plugins}
        mark = f"<!-- Generated: {COMMAND} -->"
        return {f"{name}.md": "\n".join([mark, *write(agent)]).rstrip() + "\n" for name, write in writers.items()}


if __name__ == "__main__":
    for file, text in pages().items():
        (FOLDER / file).write_text(text, encoding="utf-8")
