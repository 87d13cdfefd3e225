"""What a program can rely on, found the way a program finds it, and never by a private module's name.

`python -m tests.promises.surface > tests/promises/released.txt`, run with a release installed, takes the snapshot.

A line is a subject and its members. A member that ends in `=` may be left out. `call` and `await` lines are
signatures, so their order counts.
"""

import asyncio
import dis
import inspect
import sys
from importlib import import_module
from pathlib import Path
from typing import get_args
from unittest.mock import patch

import typer
from mcp import Client, StdioServerParameters
from pydantic import BaseModel

import dormio
from dormio import Agent, Memory, cli
from dormio.testing import ScriptedModel
from dormio_server import JwtVerifier, create_app

MODULES = ("dormio", "dormio.cli", "dormio.errors", "dormio.events", "dormio.testing", "dormio.testing.stores")
OFFLINE = {"store": ":memory:", "embedder": "off"}


def surface():
    return dict((*python(), *settings(), *commands(), *routes(), *mcp_tools()))


def python():
    plugins = sorted(path.parent.name for path in Path(__file__).parents[2].glob("plugins/*/__init__.py"))
    for module in map(import_module, (*MODULES, "dormio.text", *plugins)):
        own = (name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__)
        listed = getattr(module, "__all__", own if module.__name__ in MODULES else ())
        names = sorted(name for name in listed if not name.startswith("_"))
        yield f"names {module.__name__}", optional(names)
        for name in names:
            yield from described(f"{module.__name__}.{name}", getattr(module, name))
    yield from described("dormio.Host.state", type(Memory.open(**OFFLINE).host("server").state), constructed=False)


def described(path, value, constructed=True):
    if inspect.isfunction(value):
        yield signature(path, value)
    if not inspect.isclass(value):
        return
    ours = [base for base in value.__mro__ if base.__module__.startswith("dormio")]
    # Only the kernel makes these, so their constructors are not public.
    constructed = constructed and value not in (dormio.Host, dormio.Turn, dormio.Sleep)
    names = sorted({name for base in ours for name in attributes(base)})
    own_constructor = issubclass(value, BaseModel | tuple) or any("__init__" in vars(base) for base in ours)
    if constructed and own_constructor and not getattr(value, "_is_protocol", False):
        subject, members = signature(path, value)
        foreign = getattr(value, "model_fields", {}).keys() - names  # LangChain's fields are LangChain's to keep
        yield subject, [member for member in members if member.rstrip("=") not in foreign]
    yield f"names {path}", optional(names)
    for name in names:
        member = inspect.getattr_static(value, name, None)
        if inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            yield signature(f"{path}.{name}", getattr(value, name), bound=inspect.isfunction(member))


def attributes(cls):
    made = vars(cls).get("__init__")
    steps = dis.get_instructions(made) if inspect.isfunction(made) else ()
    assigned = (step.argval for step in steps if step.opname == "STORE_ATTR")
    for name in (*vars(cls), *inspect.get_annotations(cls), *assigned):
        special = name in ("__aenter__", "__aexit__", "__call__", "__iter__", "__len__", "__getitem__")
        if special or not (name.startswith(("_", "test_")) or hasattr(BaseModel, name)):
            yield name


def signature(path, function, bound=False):
    parameters = list(inspect.signature(function).parameters.values())[bound:]
    members = []
    for parameter in parameters:
        if parameter.kind is parameter.KEYWORD_ONLY and not any(member.startswith("*") for member in members):
            members.append("*")
        stars = {parameter.VAR_POSITIONAL: "*args", parameter.VAR_KEYWORD: "**kwargs"}.get(parameter.kind)
        name = "/" if parameter.kind is parameter.POSITIONAL_ONLY else parameter.name
        members.append(stars or name + "=" * (parameter.default is not parameter.empty))
    return f"{'await' if inspect.iscoroutinefunction(function) else 'call'} {path}", members


def settings():
    yield "settings dormio", list(fields(dormio.Settings))
    for name, points in sorted(dormio.installed().items()):
        if points[0].dist.name == "dormio" and (model := getattr(points[0].load(), "Settings", None)):
            yield f"settings {name}", list(fields(model))


def fields(model, prefix=""):
    for name, field in model.model_fields.items():
        yield f"{prefix}{field.alias or name}{'' if field.is_required() else '='}"
        for inner in models_in(field.annotation):
            yield from fields(inner, f"{prefix}{field.alias or name}.")


def models_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in models_in(argument)]


def commands():
    every = ",".join(name for name, points in dormio.installed().items() if points[0].dist.name == "dormio")
    with patch.object(typer.Typer, "__call__", autospec=True) as run, patch.dict("os.environ", DORMIO_ENABLE=every):
        cli.main()
    yield from flags("dormio", typer.main.get_command(run.call_args.args[0]))


def flags(path, command):
    members = []
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            names = [f"argument{sum(member.startswith('argument') for member in members) + 1}"]
        else:
            names = [*parameter.opts, *parameter.secondary_opts]
        members += [name + "=" * (not parameter.required) for name in names]
    yield f"command {path}", members
    for name, inner in sorted(getattr(command, "commands", {}).items()):
        yield from flags(f"{path} {name}", inner)


def routes():
    document = create_app(Agent(ScriptedModel([]), **OFFLINE), JwtVerifier("s" * 32)).openapi()
    for path, operations in sorted(document["paths"].items()):
        for method, operation in sorted(operations.items()):
            given = operation.get("parameters", ())
            members = [p["name"] + "=" * (not p.get("required")) for p in given if p["in"] != "path"]
            for media in operation.get("requestBody", {}).get("content", {}).values():
                members += properties(media.get("schema", {}), document, "body.")
            yield f"route {method.upper()} {path}", members
            answers = (answer for status, answer in operation["responses"].items() if status.startswith("2"))
            schemas = [media.get("schema", {}) for answer in answers for media in answer.get("content", {}).values()]
            names = [name for schema in schemas for name in properties(schema, document, depth=2)]
            yield f"answer {method.upper()} {path}", optional(name.rstrip("=") for name in names)


def properties(schema, document, prefix="", depth=3):
    """The fields of a JSON Schema as dotted paths."""
    if "$ref" in schema:
        steps, schema = schema["$ref"].split("/")[1:], document
        for step in steps:
            schema = schema[step]
    found = []
    for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *filter(None, [schema.get("items")])):
        found += properties(inner, document, prefix, depth)
    for name, inner in schema.get("properties", {}).items() if depth else ():
        found.append(prefix + name + "=" * (name not in schema.get("required", ())))
        found += properties(inner, document, f"{prefix}{name}.", depth - 1)
    return list(dict.fromkeys(found))


def mcp_tools():
    async def listed():
        arguments = ["-c", "from dormio.cli import main; main()", "mcp", "--store", ":memory:"]
        server = StdioServerParameters(command=sys.executable, args=arguments, env={"DORMIO_EMBEDDER": "off"})
        async with Client(server) as client:
            return (await client.list_tools()).tools

    for tool in sorted(asyncio.run(listed()), key=lambda tool: tool.name):
        yield f"mcp {tool.name}", properties(tool.input_schema, tool.input_schema)
        names = properties(tool.output_schema, tool.output_schema, depth=2)
        yield f"answer mcp {tool.name}", optional(name.rstrip("=") for name in names)


def optional(names):
    return [f"{name}=" for name in dict.fromkeys(names)]


def switches():
    """Hooks, plugins and parts. No public name lists them, so the test tries each and does not call this."""
    names = sorted(name for name, points in dormio.installed().items() if points[0].dist.name == "dormio")
    provided = [plugin.provides for plugin in Memory.open(config={"enable": names}).registry.plugins.values()]
    yield "hooks", sorted(provided[0])
    yield "plugins", names
    yield "parts", sorted({item.name for kinds in provided for items in kinds.values() for item in items})


if __name__ == "__main__":
    for subject, members in (*switches(), *surface().items()):
        if members or not subject.startswith(("names", "answer")):
            shown = (member.rstrip("=") if subject.startswith(("names", "answer")) else member for member in members)
            print(f"{subject}:", *shown)
