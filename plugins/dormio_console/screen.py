"""A screen that a plugin adds to the console."""

import re
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from dormio import PluginError

_OWN = ("chat", "vault", "graph", "privacy")


@dataclass(frozen=True)
class Screen:
    """The screen at `#/path`. `folder` has `index.js`, whose default export draws it, and may have `style.css`.

    The folder's scripts, styles, images and fonts are served without a token, as the console's own are.
    """

    path: str
    title: str
    folder: Path
    _: KW_ONLY
    icon: str = "plug"
    group: str = "Plugins"
    """The heading in the menu."""
    order: int = 50
    """Its place under that heading, the lowest first."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", self.path):
            raise PluginError(f"the screen's path {self.path!r} may hold only letters, digits, '_' and '-'")
        if self.path in _OWN:
            raise PluginError(f'the screen "{self.path}" is taken by the console')
        if not Path(self.folder, "index.js").is_file():
            raise PluginError(f'the screen "{self.path}" has no index.js in {self.folder}; is it in the wheel?')

    @property
    def name(self) -> str:
        return f"screen.{self.path}"

    @property
    def is_styled(self) -> bool:
        return Path(self.folder, "style.css").is_file()
