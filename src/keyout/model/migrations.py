"""Bring the content of an older file up to the present format. The file itself is not changed."""

from typing import Any

import numpy as np

from keyout.model.records import Members, array_bytes, read_array

FORMAT = 3


def migrate(manifest: dict[str, Any], members: Members) -> None:
    """Format 2 only added fields to format 1, and their defaults are what format 1 meant."""
    if manifest["format"] < 3:
        _list_tasks(manifest, members)


def _list_tasks(manifest: dict[str, Any], members: Members) -> None:
    """Format 3 has one list of tasks, and its manifest names every array."""
    tasks = []
    for index, question in enumerate(manifest.pop("questions")):
        setting = read_array(members.pop(f"trials-{index}/setting.npy"))
        for name, values in zip(("origin", "use"), np.divmod(setting, 3), strict=True):
            members[f"trials-{index}/{name}.npy"] = array_bytes(values)
        for name in ("truth_merit", "surplus_merit"):  # its graph lists no candidates
            members[f"trials-{index}/{name}.npy"] = array_bytes(np.zeros(len(setting), np.float32))
        kind = "category" if question["taxonomy"]["is_trait"] else "taxon"
        arrays = {name: _arrays(f"{name}-{index}/", members) for name in ("dials", "trials")}
        details = {"details": manifest.get("details", {})}
        tasks.append({"kind": kind, "index": index} | question | arrays | details)
    tasks += [
        {"kind": kind, kind: manifest[kind]} for kind in ("flags", "numbers") if manifest[kind]
    ]
    manifest["tasks"] = tasks
    if manifest.get("wording"):
        manifest["wording"]["shares"] = _arrays("shares-0/", members)


def _arrays(folder: str, members: Members) -> dict[str, str]:
    names = (name for name in members if name.startswith(folder))
    return {name.removeprefix(folder).removesuffix(".npy"): name for name in names}
