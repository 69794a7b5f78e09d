"""Going through an audit: each finding is accepted or rejected."""

import threading
from collections import defaultdict
from pathlib import Path

from keyout.active.names import Names, name_of
from keyout.errors import KeyoutError
from keyout.files import Output
from keyout.inputs.boxes import BOX_COLUMNS
from keyout.inputs.labels.corrections import REMOVE, VERDICT
from keyout.inputs.listing import path_from
from keyout.inputs.splits.assignment import REVIEWED_AS
from keyout.inputs.tables.sheets import Sheet
from keyout.media.photos import Photo, within
from keyout.report.pictures import encoded, with_boxes
from keyout.web.decisions import Conflict, Decisions, Record, key_of, now
from keyout.web.screens import Mode, ReviewProgress, Saved, Screen, Tile, Verdict, fingerprint

_OF_A_NAME = ("spelling", "taxonomy")
"""These say the same of every photo with that name, so they are decided together."""
_MOST_SHOWN = 40
_OTHER, _SKIP = "-other", "skip "


def is_audit(sheet: Sheet) -> bool:
    """Whether `keyout audit` wrote it."""
    return sheet.has("image", "kind", "proposed")


class FindingsReview:
    """Its table holds corrections. That of a rejected finding is empty, and so changes nothing."""

    def __init__(self, audit: Path, sheet: Sheet, table: Output) -> None:
        self._decisions, self._lock = Decisions(table), threading.Lock()
        self._findings: dict[str, Record] = {}
        self._others: dict[str, str] = {}
        self._skipped: set[str] = set()
        self._notes, self._names = [], Names(["label"])
        screens: dict[object, list[str]] = defaultdict(list)
        for row in sheet.cells.iter_rows(named=True):
            if not row["image"]:
                self._notes.append(row.get("evidence", ""))
                continue
            path = row.get("path") or str(audit.parent / row["image"])
            image = path_from(table.path.parent, path) or path
            finding = defaultdict(str, row, image=image, path=path, verdict="open")
            tile = fingerprint(key_of(finding))
            if tile not in self._findings:
                same = tuple(finding[name] for name in ("kind", "column", "current", "proposed"))
                screens[same if finding["kind"] in _OF_A_NAME else tile].append(tile)
                self._findings[tile] = finding
            if other := finding["other_image"]:  # it is named as the input named it, like `image`
                root = path.removesuffix(row["image"]) if path.endswith(row["image"]) else ""
                self._others[tile] = str(Path(root) / other)
            for name in {finding["current"], finding["proposed"]} - {"", REMOVE}:
                self._names.add({"label": name})
        self._screens = list(screens.values())

    def screen(self, mode: Mode = "label", bulk_of: str = "") -> Screen:
        """The most suspect finding that is still open."""
        with self._lock:
            self._decisions.refresh()
            for own in self._screens:
                if tiles := [t for t in own if t not in self._skipped and not self._verdict(t)]:
                    return self._screen(tiles[:_MOST_SHOWN])
            if not all(map(self._verdict, self._skipped)):
                return Screen("done", "Only what you skipped is left.")
        if not self._findings:
            return Screen("done", "The audit found nothing to decide.", "\n".join(self._notes))
        command = f"To apply them: keyout train YOUR-PHOTOS --corrections {self._decisions.path}"
        return Screen("done", "Every finding is decided.", "\n".join([command, *self._notes]))

    def progress(self) -> ReviewProgress:
        """How many findings are decided."""
        with self._lock:
            total, decided = len(self._findings), sum(map(bool, map(self._verdict, self._findings)))
            skipped = sum(not self._verdict(tile) for tile in self._skipped)
        return ReviewProgress(self._decisions.path.name, total, decided, total, skipped=skipped)

    def names(self) -> list[str]:
        """To complete what is typed."""
        return self._names.shown

    def decide(self, decision: Verdict) -> Saved:
        """A typed name is accepted in place of the proposed one."""
        with self._lock:
            self._decisions.refresh()
            if any(tile not in self._findings or self._verdict(tile) for tile in decision.items):
                raise Conflict("This finding has been decided in another tab or program.")
            if decision.action == "skip":
                self._skipped.update(decision.items)
                return Saved("Skipped.", _SKIP + " ".join(decision.items))
            records = [self._record(self._findings[tile], decision) for tile in decision.items]
            token = self._decisions.change({key_of(own): own for own in records})
        value = records[0].get("proposed")
        done = (
            "left out" if value == REMOVE else f"changed to {value}" if value else "kept as it is"
        )
        return Saved(f"Saved: {done}.", token)

    def undo(self, token: str) -> None:
        """Take a decision back."""
        with self._lock:
            if token.startswith(_SKIP):
                self._skipped.difference_update(token.split())
            else:
                self._decisions.undo(token)

    def show_skipped(self) -> None:
        """Let what was skipped come again."""
        self._skipped.clear()

    def picture(self, tile: str, frame: int, side: int, whole: bool) -> bytes:
        """A JPEG of a finding's photo, or of the one to set beside it."""
        if tile.endswith(_OTHER):
            return encoded(Photo(self._others[tile.removesuffix(_OTHER)]).pixels(within(side)))
        finding = self._findings[tile]
        photo = Photo(finding["path"]).pixels(within(side))
        if all(finding[name] for name in BOX_COLUMNS):
            left, top, width, height = (float(finding[name]) for name in BOX_COLUMNS)
            photo = with_boxes(photo, [(left, top, width, height)])
        return encoded(photo)

    def _screen(self, shown: list[str]) -> Screen:
        first = self._findings[shown[0]]
        current, proposed, what = first["current"], first["proposed"], first["column"] or "label"
        caption = f"Now: {current}" if current else ""
        tiles = [Tile(own, self._findings[own]["image"], caption=caption) for own in shown]
        if other := self._others.get(shown[0]):
            tiles.append(Tile(shown[0] + _OTHER, other, caption=f"To compare: {Path(other).name}"))
        if proposed == REMOVE:
            question = f"Leave this {first['kind']} out of training?"
        elif proposed:
            question = f"Change the {what} from {current or 'nothing'} to {proposed}?"
        else:
            question = f"Is the {what} really {current}?" if current else "Is this right?"
        return Screen("finding", question, first["evidence"], tiles, proposed)

    def _record(self, finding: Record, decision: Verdict) -> Record:
        values = {"accept": finding["proposed"], "remove": REMOVE}
        value, kind = values.get(decision.action, ""), finding["kind"]
        if decision.action == "name":
            every = range(len(self._names.shown))
            value = name_of(self._names.read(decision.name, every, as_typed=decision.as_typed))
            if not value:
                raise KeyoutError(f"{decision.name} names nothing. Type a name, or skip this.")
            if not finding["column"]:
                raise KeyoutError(f"This {kind} can be left out or kept, but not renamed.")
        columns = ("image", "kind", "column", "current", *BOX_COLUMNS)
        record = {name: finding[name] for name in columns} | {
            "proposed": value,
            VERDICT: "accepted" if value else "rejected",
            REVIEWED_AS: "audit",
        }
        return {name: cell for name, cell in (record | now()).items() if cell}

    def _verdict(self, tile: str) -> str:
        """A photo that was given a label in the same table needs no other correction."""
        finding, rows = self._findings[tile], self._decisions.rows
        record = rows.get(key_of(finding)) or rows.get(key_of(finding | {VERDICT: ""}))
        return record.get(VERDICT, "labelled") if record else ""
