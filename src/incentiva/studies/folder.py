"""A results folder: it belongs to one study, and holds its finished groups until the tables are written."""

import contextlib
import io
import json
import re
import shutil
import zipfile
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import polars as pl

from incentiva import __version__
from incentiva.core.errors import IncentivaError
from incentiva.io.files import user_path, write_file
from incentiva.io.outputs import Notify, make_folder, save, set_aside
from incentiva.simulation.single import Trace
from incentiva.studies.execution.groups import Group, Tally
from incentiva.studies.identity import describe, fingerprint
from incentiva.studies.results import TABLES, Knowledge, Results, Rows
from incentiva.studies.study import Study

FORMAT_VERSION = 1
FIGURES = ("regret", "split", "scaling", "width", "knowledge-set")
_MANIFEST = "study.json"
_OURS = [_MANIFEST, "report.html", "unfinished", "trace-*.csv", *(f"{name}.csv" for name in TABLES)]
_OURS += [f"{name}.{kind}" for name in FIGURES for kind in ("png", "pdf")]


class _Manifest(TypedDict):
    format_version: int
    incentiva_version: str
    fingerprint: str
    finished: bool
    title: str
    seed: int
    points: Rows
    scenario_file: str | None
    scenarios: object
    # These two come with the results.
    is_contextual: NotRequired[bool]
    knowledge: NotRequired[Knowledge | None]


class ResultsFolder:
    def __init__(self, path: Path, study: Study, notify: Notify) -> None:
        self.path, self.notify = path, notify
        description = describe(study.scenarios)
        self.manifest: _Manifest = {
            "format_version": FORMAT_VERSION,
            "incentiva_version": __version__,
            "fingerprint": fingerprint(study, description),
            "finished": False,
            "title": study.scenarios[-1].title,
            "seed": study.scenarios[0].seed,
            "points": study.points,
            "scenario_file": study.text,
            "scenarios": description,
        }
        self._parts = path / "unfinished" / self.manifest["fingerprint"]
        self._numbers: dict[Group, int] = {}

    def _stored(self) -> _Manifest | None:
        """The manifest, if the folder is this study's."""
        with contextlib.suppress(IncentivaError):
            stored = _read_manifest(self.path)
            return stored if stored.get("fingerprint") == self.manifest["fingerprint"] else None
        return None

    def finished_results(self) -> Results | None:
        if (stored := self._stored()) and stored.get("finished"):
            with contextlib.suppress(IncentivaError):
                results = load_results(self.path)
                self.notify(f"{self.path} already holds this study, so it is only drawn again.")
                return results
        return None

    def begin(self, groups: list[Group]) -> dict[Group, Tally]:
        """Claim the folder, and return the groups that an earlier attempt finished."""
        make_folder(self.path)
        if self._stored() is None:
            self._set_aside()
        self._write_manifest()
        make_folder(self._parts)
        self._numbers, kept = {group: number for number, group in enumerate(groups)}, {}
        for part in self._parts.glob("*.npz"):
            # A part that a power cut has damaged is played again.
            with (
                contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
                np.load(part) as arrays,
            ):
                kept[groups[int(part.stem)]] = Tally(**arrays)
        if kept:
            self.notify(f"Resuming: {sum(group.runs for group in kept):,} runs are already done.")
        return kept

    def keep(self, group: Group, tally: Tally) -> None:
        content = io.BytesIO()
        np.savez(content, **tally._asdict())
        write_file(self._parts / f"{self._numbers[group]}.npz", content.getvalue())

    def finish(self, results: Results) -> None:
        if self._stored() is None:
            raise IncentivaError(
                f"another study has taken over {self.path} meanwhile: give each its own --out"
            )
        frames = {
            self.path / f"{name}.csv": pl.DataFrame(
                getattr(results, name), nan_to_null=True, infer_schema_length=None
            )
            for name in TABLES
        }
        save({path: frame.write_csv().encode() for path, frame in frames.items() if len(frame)}, self.notify)
        self.manifest |= {
            "finished": True,
            "is_contextual": results.is_contextual,
            "knowledge": results.knowledge,
        }
        self._write_manifest()
        shutil.rmtree(self._parts, ignore_errors=True)
        with contextlib.suppress(OSError):
            self._parts.parent.rmdir()

    def write_trace(self, name: str, trace: Trace) -> None:
        columns = {"round": np.arange(1, len(trace.choice) + 1)} | vars(trace)
        columns |= {f"payment_{option}": column for option, column in enumerate(columns.pop("payments").T)}
        name = re.sub(
            r"[\\/*|<>]", lambda sign: f"%{ord(sign[0]):02X}", name
        )  # No file's name may hold these.
        save({self.path / f"trace-{name}.csv": pl.DataFrame(columns).write_csv().encode()}, self.notify)

    def _write_manifest(self) -> None:
        write_file(self.path / _MANIFEST, json.dumps(self.manifest, indent=1).encode())

    def _set_aside(self) -> None:
        if old := [path for pattern in _OURS for path in self.path.glob(pattern)]:
            aside = set_aside(old, self.path)
            self.notify(f"{self.path} held other results, which are now in {aside}.")


def _read_manifest(path: Path) -> _Manifest:
    try:
        manifest = json.loads((path / _MANIFEST).read_bytes())
        is_newer = manifest["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError):
        raise IncentivaError(
            f"{path} holds no results of `incentiva run`: it has no readable {_MANIFEST}"
        ) from None
    if is_newer:
        raise IncentivaError(f"{path} was written by a newer Incentiva: upgrade this one")
    return manifest


def load_results(folder: str | Path) -> Results:
    """The results that `run` wrote to a folder."""
    path = user_path(folder)
    manifest = _read_manifest(path)
    if not manifest["finished"]:
        raise IncentivaError(f"the study in {path} is not finished: run it again, and it will resume")
    axes, tables = list(manifest["points"][0]), {}
    for name in TABLES:
        if name in ("differences", "bounds", "run_curves") and not (path / f"{name}.csv").exists():
            tables[name] = pl.DataFrame()
            continue
        try:
            # A principal may be called 1.
            names = dict.fromkeys(
                ["principal", "minus"][: 1 + (name == "differences")] * (name != "bounds"), pl.String
            )
            tables[name] = pl.read_csv(
                path / f"{name}.csv", schema_overrides=names, infer_schema_length=None, glob=False
            )
        except (OSError, pl.exceptions.PolarsError) as error:
            raise IncentivaError(f"cannot read {path / name}.csv: {str(error).splitlines()[0]}") from None
    runs, run_curves = (
        {column.name: column.to_numpy() for column in tables.pop(name)} for name in ("runs", "run_curves")
    )
    rows = {name: table.to_dicts() for name, table in tables.items()}
    return Results(
        manifest["title"],
        axes,
        **rows,
        runs=runs,
        is_contextual=manifest["is_contextual"],
        knowledge=manifest["knowledge"],
        run_curves=run_curves,
    )
