"""The built-in scenarios."""

import tomllib
from pathlib import Path

from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.io.files import user_path

FOLDER = Path(__file__).parent / "builtin"


def scenarios() -> dict[str, str]:
    """The name and title of each built-in scenario."""
    paths = sorted(FOLDER.glob("*.toml"), key=lambda path: (path.stem != "paper", path.stem))
    return {path.stem: tomllib.loads(path.read_text(encoding="utf-8"))["title"] for path in paths}


def scenario_text(name: str) -> str:
    """A built-in scenario as a file to edit."""
    return (FOLDER / f"{one_of('scenario', name, scenarios())}.toml").read_text(encoding="utf-8")


def locate(source: str | Path) -> Path:
    """The file of a scenario that is given by name or by path."""
    path = user_path(source)
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise IncentivaError(f"there is no scenario file {source}")
    return FOLDER / f"{one_of('scenario', str(source), scenarios())}.toml"
