"""Labelling: what to show next, what a decision means, and how far the work is."""

import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from keyout.active.choice import Question
from keyout.active.learner import GUESSES, OPEN
from keyout.active.names import (
    UNKNOWN,
    Choice,
    Label,
    Names,
    UnclearName,
    is_within,
    is_wrong,
    label_in,
    name_of,
)
from keyout.active.observations import Looker, shuffled
from keyout.active.session import LabellingSession
from keyout.assess.metrics import interval
from keyout.errors import KeyoutError
from keyout.files import Output
from keyout.inputs.boxes import BOX_COLUMNS
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.corrections import REMOVE
from keyout.inputs.listing import path_from
from keyout.inputs.presence import found_box, presence_in
from keyout.inputs.sample import Sample
from keyout.inputs.splits.assignment import REMOVED, REVIEWED_AS, SPOT_CHECK, WHOLE_SET
from keyout.media.photos import Photo, within
from keyout.report.pictures import encoded, with_boxes
from keyout.web.decisions import Conflict, Decisions, Key, Record, now
from keyout.web.queue import Queue
from keyout.web.screens import (
    ClassRow,
    Listing,
    Mode,
    Outcome,
    Renaming,
    ReviewProgress,
    Saved,
    Screen,
    SpotCheck,
    Tile,
    Verdict,
    fingerprint,
)

LISTED = 48
_ERRORS_EXPECTED = 5
"""A spot check is so large that the error allowed would be this many wrong answers."""
_MOSTLY_SURE = 0.85
"""From this share of sure guesses, a spot check is advised."""
_NEW_SPECIES = 6
"""Unless so many look like each other and like nothing that is labelled. Fewer do by chance."""
_CHECKS_WORTH = 4
"""A spot check saves no time unless so many times more is left than it takes."""
_SKIP = "skip "


Finish = Callable[[bool], list[str]]
"""Writes the results, given whether every photo is labelled, and says what they are."""


class Review:
    """One input under one table of decisions. Any number of threads may use it at once."""

    def __init__(self, dataset: Dataset, looker: Looker, table: Output, finish: Finish) -> None:
        taxonomy, self._max_error = looker.taxonomy, looker.max_error
        self._decisions = Decisions(table, taxonomy.ranks if taxonomy else ())
        self._names = Names(self._decisions.ranks, taxonomy)
        self._decisions.ranks = self._decisions.ranks or list(self._names.ranks)
        self._session, self._finish = LabellingSession(dataset, self._names), finish
        self._keys = [self._key(sample) for sample in dataset.samples]
        self._ids = [fingerprint(self._keys[rows[0]]) for rows in self._session.rows]
        self._numbers: dict[object, list[int]] = {}
        for number, rows in enumerate(self._session.rows):
            for name in (self._ids[number], *(self._keys[row] for row in rows)):
                self._numbers.setdefault(name, []).append(number)
        self._checked: dict[int, bool | None] = {}
        self._outcome: Outcome | None = None
        self._readings, self._is_marked = -1, False
        sightings = looker(dataset, shuffled(self._ids, "embedding"))
        self.queue = Queue(self._session, sightings, shuffled(self._ids, SPOT_CHECK))

    def screen(self, mode: Mode = "label", bulk_of: str = "") -> Screen:
        """The next question."""
        with self.queue.lock:
            self._refresh()
            session = self._session
            if mode == SPOT_CHECK:
                number = self.queue.next_check() if session.is_embedded else None
                if number is not None:
                    return self._check_screen(number)
            elif question := self.queue.next_question(self._names.find(bulk_of)):
                return self._question_screen(question)
            if not session.is_embedded:
                return Screen("wait", "Looking at the photos\u2026")
            if np.any(
                session.waiting if mode == SPOT_CHECK else session.waiting & ~session.skipped
            ):
                return Screen("wait", "Learning\u2026")
            self._mark_whole_set()
            if session.waiting.any():
                return Screen("done", "Only what you skipped is left.")
            if not session.readable.any():
                return Screen("done", "None of the photos could be read.", "Check their paths.")
            return Screen("done", "Everything is labelled.")

    def progress(self) -> ReviewProgress:
        """How far the work is."""
        with self.queue.lock:
            self._refresh()
            session, plan, check = self._session, self.queue.plan, self._spot_check()
            left = int(session.waiting.sum())
            is_learnt = plan.sure >= _MOSTLY_SURE and all(
                own.kind != "alike" or len(own.numbers) < _NEW_SPECIES for own in plan.questions
            )
            is_worth_it = session.is_embedded and left > _CHECKS_WORTH * check.needed
            sure = {own: len(question.numbers) for own, question in plan.bulks.items()}
            return ReviewProgress(
                table=self._decisions.path.name,
                total=len(session.rows),
                decided=int(np.sum(session.labels != OPEN)),
                embedded=len(session.sightings),
                unreadable=len(session.sightings) - int(session.readable.sum()),
                skipped=int(np.sum(session.skipped & session.waiting)),
                sure=round(plan.sure * left),
                classes=[
                    ClassRow(self._names.shown[own], count, sure.get(own, 0))
                    for own, count in session.counts().items()
                ],
                spot_check=check,
                advice="finish"
                if self._may_finish()
                else ("spot-check" if is_learnt and is_worth_it else "label"),
                outcome=self._outcome,
                problem=self.queue.problem,
            )

    def names(self) -> list[str]:
        """Those of the model, to complete what is typed."""
        return self._names.shown[: self._names.of_model]

    def decide(self, decision: Verdict) -> Saved:
        """Write the decision. Only then does it count as made."""
        with self.queue.lock:
            self._refresh()
            numbers = [own for tile in decision.items for own in self._numbered(tile)]
            for number in numbers:
                if self._seen(number) != decision.items[self._ids[number]]:
                    raise Conflict(
                        f"{self._tile(number).name} was changed in another tab or program, and is "
                        f"now {self._caption(number) or 'unlabelled'}."
                    )
            if decision.mode == SPOT_CHECK and len(decision.items) > 1:
                raise KeyoutError("A spot check takes one observation at a time.")
            if decision.action == "skip" and decision.mode != SPOT_CHECK:
                self._session.skipped[numbers] = True
                self.queue.changed(new_turn=True)
                return Saved("Skipped.", _SKIP + " ".join(decision.items))
            if decision.name.strip().casefold() == REMOVE:
                decision = replace(decision, action="remove")
            label = self._read(decision) if decision.action == "name" else {}
            changes = {
                self._keys[row]: self._record(row, number, label, decision)
                for number in numbers
                for row in self._session.rows[number]
            }
            others = [own for tile in decision.taken_out for own in self._numbered(tile)]
            token = self._decisions.change(changes)
            self._take_in(changes)
            if label and (named := self._names.find(name_of(label))) is not None:
                for number in others:
                    self._session.refused[number] |= {named}
            return Saved(_confirmation(decision, len(changes), label), token)

    def undo(self, token: str) -> None:
        """Take a decision back, unless someone has decided on the same photos since."""
        with self.queue.lock:
            if token.startswith(_SKIP):
                for tile in token.split()[1:]:
                    self._session.skipped[self._numbered(tile)] = False
                self.queue.changed()
            else:
                self._take_in(self._decisions.undo(token))

    def show_skipped(self) -> None:
        """Let what was skipped come again."""
        with self.queue.lock:
            self._session.skipped[:] = False
            self.queue.changed()

    def rename(self, renaming: Renaming) -> Saved:
        """In every row of the table, those of other inputs too."""
        with self.queue.lock:
            self._refresh()
            old = self._names.find(renaming.old)
            if old is None or old not in (used := self._session.counts()):
                raise Conflict(f"No photo is labelled {renaming.old} any more.")
            label = self._names.read(renaming.new, set(used) - {old}, as_typed=renaming.as_typed)
            if not label:
                raise KeyoutError(f"{renaming.new} names nothing. Type a name.")
            name, ranks, changes = name_of(label), self._decisions.ranks, {}
            for photo, record in self._decisions.rows.items():
                new = dict(record)
                if self._names.find(name_of(label_in(record, ranks))) == old:
                    new = {column: new[column] for column in new if column not in ranks} | {**label}
                if old >= self._names.of_model and record.get("model_said") == renaming.old:
                    new["model_said"] = name
                if new != record:
                    changes[photo] = new
            token = self._decisions.change(changes)
            self._take_in(changes)
            return Saved(f"Saved: {renaming.old} is now {name}.", token)

    def listing(self, search: str, start: int) -> Listing:
        """The decisions whose name or file has every word of `search`, the latest first."""
        with self.queue.lock:
            self._refresh()
            words, ranks = search.casefold().split(), self._decisions.ranks
            found: dict[int, None] = {}
            for photo, record in reversed(self._decisions.rows.items()):
                cells = (record.get(column, "") for column in ("image", REVIEWED_AS, *ranks))
                text = " ".join(cells).casefold()
                if all(word in text for word in words):
                    found |= dict.fromkeys(self._numbers.get(photo, ()))
            shown = list(found)[start : start + LISTED]
            return Listing([self._tile(own, self._caption(own)) for own in shown], len(found))

    def finish(self) -> None:
        """Start writing the model, its report and the final table. `progress` has the outcome."""
        with self.queue.lock:
            self._refresh()
            if not self._may_finish():
                raise KeyoutError(
                    "To measure the error, first do the spot check or label the rest."
                )
            if not (self._outcome and self._outcome.state == "running"):
                self._mark_whole_set()
                self._outcome = Outcome("running")
                threading.Thread(target=self._run_finish, daemon=True).start()

    def picture(self, tile: str, frame: int, side: int, whole: bool) -> bytes:
        """A JPEG of the subject, or of the `whole` frame with what was found in it."""
        regions = self._session.frames(self._numbered(tile)[0])[frame]
        clearest = regions[int(presence_in(regions).argmax())]
        is_given = clearest.region.presence is None
        if not whole and (is_given or found_box(clearest)):
            return encoded(Photo(clearest.source).pixels(within(side)))
        boxes = filter(None, [clearest.region.box] if is_given else map(found_box, regions))
        return encoded(with_boxes(Photo(clearest.file).pixels(within(side)), list(boxes)))

    def _question_screen(self, question: Question) -> Screen:
        tiles, keys = list(map(self._tile, question.numbers)), self._number_keys(question.classes)
        likeliest = self._names.shown[question.classes[0]] if question.classes else ""
        remark = "Click any that are something else, to take them out." if len(tiles) > 1 else ""
        if question.kind == "alike":
            return Screen(
                "alike", f"{len(tiles)} that look alike. What are they?", remark, tiles, "", keys
            )
        if question.kind == "sure" and len(tiles) > 1:
            remark = f"The least typical come first. {remark}"
            return Screen(
                "sure", f"Are these {len(tiles)} all {likeliest}?", remark, tiles, likeliest, keys
            )
        text = f"Is this {likeliest}?" if likeliest else "What is this?"
        if answer := self._session.sightings[question.numbers[0]].answer:
            remark = f"The model said: {answer}."
        return Screen("doubtful", text, remark, tiles, likeliest, keys)

    def _check_screen(self, number: int) -> Screen:
        """A model that was given is checked as it is. Otherwise the best guess is."""
        classes = self.queue.plan.guessed[number]
        said = self._session.sightings[number].answer or next(
            (self._names.shown[own] for own in classes), ""
        )
        said = "" if said == UNKNOWN else said
        remark = "Drawn at random. Give the most exact name that you can."
        text = f"Is this {said}?" if said else "What is this?"
        return Screen("check", text, remark, [self._tile(number)], said, self._number_keys(classes))

    def _number_keys(self, likeliest: list[int]) -> list[str]:
        """While the user's names all fit, each keeps its key."""
        used = list(self._session.counts())
        is_fixed = len(used) <= GUESSES and not self._names.of_model
        classes = dict.fromkeys([*used, *likeliest] if is_fixed else [*likeliest, *used])
        return [self._names.shown[own] for own in list(classes)[:GUESSES]]

    def _read(self, decision: Verdict) -> Label:
        try:
            used = self._session.counts()
            return self._names.read(decision.name, used, as_typed=decision.as_typed)
        except UnclearName as unclear:
            said = self._names.find(decision.said)
            family = "" if said is None else self._names.labels[said].get("family")
            if family and ">" in unclear.choices[0].name:  # the model's own family is the likeliest
                unclear.choices = [Choice(family, f"{family} > {decision.name}"), *unclear.choices]
            raise

    def _record(self, row: int, number: int, label: Label, decision: Verdict) -> Record | None:
        if decision.action == "clear":
            return None
        old, rows = self._record_of(number), self._session.rows[number]
        how = "group" if len(decision.items) > 1 else "one"
        if decision.mode == SPOT_CHECK or old.get(REVIEWED_AS) == SPOT_CHECK:
            how = SPOT_CHECK
        if label and not old and is_within(given := self._session.given_label(number), label):
            label = given  # agreeing to a family does not deny the species
        if decision.action == "name" and not label:
            label = {self._names.ranks[-1]: UNKNOWN}
        image, *box = self._keys[row]
        kept = self._decisions.rows.get(self._keys[row], {})
        sighting = self._session.sightings.get(number)
        record = {
            **{
                column: cell for column, cell in kept.items() if column not in self._decisions.ranks
            },
            "image": image,
            **label,
            REVIEWED_AS: REMOVED if decision.action == "remove" else how,
            **dict(zip(BOX_COLUMNS, box, strict=False)),
            "observation": self._keys[rows[0]][0] if len(rows) > 1 else "",
            "occasion": self._session.dataset.samples[row].occasion,
            "model_said": old.get("model_said") or (sighting and sighting.answer) or decision.said,
            **now(),
        }
        return {column: cell for column, cell in record.items() if cell}

    def _refresh(self) -> None:
        self._decisions.refresh()
        if self._readings != self._decisions.readings:
            self._readings = self._decisions.readings
            self._session.labels[:] = OPEN
            self._checked.clear()
            self._take_in(self._decisions.rows)

    def _take_in(self, photos: Iterable[Key]) -> None:
        """Bring the session up to the table's rows for these photos."""
        for number in dict.fromkeys(
            own for photo in photos for own in self._numbers.get(photo, ())
        ):
            record = self._record_of(number)
            label = label_in(record, self._decisions.ranks)
            self._session.set_label(number, label if record else None)
            self._checked.pop(number, None)
            if record.get(REVIEWED_AS) == SPOT_CHECK and label:
                said = self._names.find(record.get("model_said", ""))
                self._checked[number] = is_wrong(
                    {} if said is None else self._names.labels[said], label
                )
        self._is_marked = False
        if self._outcome and self._outcome.state != "running":
            self._outcome = None
        self.queue.changed(new_turn=True)

    def _record_of(self, number: int) -> Record:
        """One photo's decision goes for its observation."""
        records = (self._decisions.rows.get(self._keys[row]) for row in self._session.rows[number])
        return next(filter(None, records), {})

    def _spot_check(self) -> SpotCheck:
        sightings = self._session.sightings
        learnt = {own for own in self._checked if own in sightings and sightings[own].learnt}
        wrong = [own for n, own in self._checked.items() if own is not None and n not in learnt]
        checked = len(self._checked)
        enough = math.ceil(_ERRORS_EXPECTED / self._max_error)
        left = int(self._session.waiting.sum()) if self._session.is_embedded else enough
        span = interval(np.array(wrong), np.arange(len(wrong))) if wrong else None
        return SpotCheck(checked, min(enough, checked + left), len(wrong), sum(wrong), span)

    def _may_finish(self) -> bool:
        check = self._spot_check()
        return (
            self._session.is_embedded
            and check.checked >= check.needed
            and bool(self._session.counts())
        )

    def _mark_whole_set(self) -> None:
        """Once nothing is left out, it no longer matters how the photos were picked."""
        if not self._session.waiting.any() and not self._is_marked:
            rows = self._decisions.rows
            marked = {
                photo: rows[photo] | {WHOLE_SET: "yes"}
                for photo in self._keys
                if photo in rows and WHOLE_SET not in rows[photo]
            }
            if marked:
                self._decisions.change(marked)
            self._is_marked = True

    def _run_finish(self) -> None:
        outcome = Outcome("failed", ["Something went wrong: see the terminal."])
        try:
            outcome = Outcome("done", self._finish(not self._session.waiting.any()))
        except KeyoutError as error:
            outcome = Outcome("failed", [str(error)])
        finally:
            self._outcome = outcome

    def _numbered(self, tile: str) -> list[int]:
        """There are several if the input lists a photo twice."""
        if tile not in self._numbers:
            raise Conflict("That photo is no longer among those that are being labelled.")
        return self._numbers[tile]

    def _tile(self, number: int, caption: str = "") -> Tile:
        frames, (clearest, sample) = self._session.frames(number), self._session.clearest(number)
        seen = self._seen(number)
        return Tile(self._ids[number], sample.image, seen, len(frames), clearest, caption)

    def _seen(self, number: int) -> str:
        caption = self._caption(number)
        return caption and fingerprint(caption)

    def _caption(self, number: int) -> str:
        if not (record := self._record_of(number)):
            return ""
        if record.get(REVIEWED_AS) == REMOVED:
            return "left out"
        return name_of(label_in(record, self._decisions.ranks)) or UNKNOWN

    def _key(self, sample: Sample) -> Key:
        path = path_from(self._decisions.path.parent, sample.source) or sample.image
        return path, *map(str, getattr(sample.source, "box", ()))


def _confirmation(decision: Verdict, photos: int, label: Label) -> str:
    done = {"remove": "left out", "clear": "unlabelled", "skip": "passed over"}
    what = done.get(decision.action, f"as {name_of(label) or UNKNOWN}")
    return f"Saved: {photos:,} {'photo' if photos == 1 else 'photos'} {what}."
