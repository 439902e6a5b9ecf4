"""Print pip constraints that hold each runtime dependency at the lowest version that pyproject.toml allows."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["cluster"], *extras["postgres"], *extras["serve"]]:
    if not (bound := re.match(r"([\w.-]+)[^;]*>=\s*([\w.]+)", requirement)):
        sys.exit(f"{requirement} has no lower bound")
    print(f"{bound[1]}=={bound[2]}")
