"""The commands that read and write memory."""

from dormio import Command, hookimpl

__all__: list[str] = []


@hookimpl
def dormio_commands() -> list[Command]:
    from dormio_commands import exporting, importing, plugins, records, reembed

    return [
        Command("remember", records.remember),
        Command("recall", records.recall),
        Command("list", records.list_records),
        Command("history", records.history),
        Command("forget", records.forget),
        Command("import", importing.import_),
        Command("export", exporting.export),
        Command("erase", records.erase),
        Command("reembed", reembed.reembed),
        Command("plugins", plugins.plugins),
    ]
