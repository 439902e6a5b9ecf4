"""Read a TOML file of settings."""

import tomllib
from pathlib import Path
from typing import Any

from incentiva.core.errors import IncentivaError, describe_failure
from incentiva.io.files import user_path


def read_settings(path: Path, newest_version: int) -> dict[str, Any]:
    """The file's table, without its optional `version`."""
    try:
        table = tomllib.loads(user_path(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise IncentivaError(f"{path} is not UTF-8 text, which TOML requires: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise IncentivaError(f"{path} is not valid TOML: {error}") from None
    except OSError as error:
        raise IncentivaError(f"cannot read {describe_failure(error)}") from None
    version = table.pop("version", newest_version)
    if version not in range(1, newest_version + 1):
        raise IncentivaError(
            f"{path} has version {version!r}, and this Incentiva reads up to {newest_version}: upgrade it"
        )
    return table
