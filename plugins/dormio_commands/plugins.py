"""plugins."""

from typing import Any

from dormio import Memory, installed
from dormio.cli import JsonOption, print_json
from dormio_commands.showing import say


def plugins(as_json: JsonOption = False) -> None:
    """Show which plugins are installed, which are enabled, and what they provide."""
    memory = Memory.open()
    rows: list[dict[str, Any]] = []
    for name, (point, *_) in sorted(installed().items()):
        plugin = memory.registry.plugins.get(name)
        provides = {
            kind: [item.name for item in items if item.name not in memory.settings.disable]
            for kind, items in (plugin.provides.items() if plugin else ())
        }
        rows.append(
            {
                "name": name,
                "enabled": plugin is not None,
                "package": point.dist and point.dist.name,
                "version": point.dist and point.dist.version,
                "provides": {kind: names for kind, names in provides.items() if names},
            }
        )
    if as_json:
        print_json(rows)
        return
    width = max(len(row["name"]) for row in rows)
    for row in rows:
        provided = [f"{kind.replace('_', ' ')}: {', '.join(names)}" for kind, names in row["provides"].items()]
        origin = [] if row["package"] == "dormio" else [f"from {row['package']} {row['version']}"]
        say(f"{row['name']:{width}}  {'on ' if row['enabled'] else 'off'}  {'; '.join(origin + provided)}".rstrip())
