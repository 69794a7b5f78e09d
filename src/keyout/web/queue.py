"""Keep the next screens ready: embed in one thread, and learn from the decisions in another."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from keyout.active.choice import Question, in_bulk, plan
from keyout.active.learner import OPEN, guess
from keyout.active.observations import Sighting, Sightings
from keyout.active.session import LabellingSession
from keyout.arrays import Floats, Ints
from keyout.errors import KeyoutError

_PATIENCE = 0.12
"""Seconds to wait for the last decision to be learnt from, before going by the plan before it."""
_FIRST_LOOK, _FIRST_WAIT = 64, 8.0
"""The first screen is chosen from so many observations, or from those of so many seconds."""
_EVERY = 2.0
"""Seconds between later lots."""
_CHECKS_AHEAD = 30


@dataclass(frozen=True)
class ScreenPlan:
    """What the learner made of the session at one `change`.

    Attributes:
        bulks: By class.
        guessed: The likeliest classes of the next observations of the spot check.
        sure: The share of the unlabelled observations that it is sure of.
    """

    change: int = -1
    questions: list[Question] = field(default_factory=list)
    bulks: dict[int, Question] = field(default_factory=dict)
    guessed: dict[int, list[int]] = field(default_factory=dict)
    sure: float = 0.0


class Queue:
    """Hold `lock` to read or change the session, and to call any method but `close`.

    Attributes:
        problem: Why the embedding or the learning has stopped, if it has.
    """

    def __init__(self, session: LabellingSession, sightings: Sightings, check_order: Ints) -> None:
        self.lock, self.plan, self.problem = threading.Condition(), ScreenPlan(), ""
        self._session, self._check_order = session, check_order
        self._change, self._turn, self._closed = 0, 0, False
        self._threads = [
            threading.Thread(target=self._reporting, args=(work,), daemon=True)
            for work in (lambda: self._embed(sightings), self._learn)
        ]

    def start(self) -> None:
        """Start on the work."""
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """Stop both threads, after the photos that they are at."""
        with self.lock:
            self._closed = True
            self.lock.notify_all()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()

    def changed(self, *, new_turn: bool = False) -> None:
        """Have the session learnt from again."""
        self._change += 1
        self._turn += new_turn
        self.lock.notify_all()

    def next_question(self, bulk_of: int | None = None) -> Question | None:
        """None if there is none yet, or none left."""
        self.lock.wait_for(self.is_current, _PATIENCE)
        waiting, refused = self._session.waiting & ~self._session.skipped, self._session.refused
        wanted = [self.plan.bulks[bulk_of]] if bulk_of in self.plan.bulks else []
        for question in (*wanted, *self.plan.questions):
            proposed = set(question.classes[:1])
            numbers = [
                own
                for own in question.numbers
                if waiting[own] and proposed.isdisjoint(refused.get(own, ()))
            ]
            if numbers:
                return Question(question.kind, numbers, question.classes)
        return None

    def next_check(self) -> int | None:
        """The spot check's next observation, once there is a guess at it."""
        upcoming = self._unchecked()[:1].tolist()
        self.lock.wait_for(lambda: set(upcoming) <= self.plan.guessed.keys(), _PATIENCE)
        return next((own for own in upcoming if own in self.plan.guessed), None)

    def is_current(self) -> bool:
        """Whether the plan has taken in every change."""
        return self.plan.change == self._change

    def _unchecked(self) -> Ints:
        return self._check_order[self._session.waiting[self._check_order]]

    def _reporting(self, work: Callable[[], None]) -> None:
        try:
            work()
        except KeyoutError as error:
            self.problem = str(error)
        except Exception as error:
            self.problem = f"Keyout has stopped working: {error!r}. Your decisions are saved."
            raise

    def _embed(self, sightings: Sightings) -> None:
        seen: list[tuple[Sighting, Floats]] = []
        due = time.monotonic() + _FIRST_WAIT
        for count, own in enumerate(sightings, start=1):
            if self._closed:
                return
            seen.append(own)
            if count in (_FIRST_LOOK, len(self._session.rows)) or time.monotonic() > due:
                with self.lock:
                    self._session.add(seen)
                    self.changed()
                seen, due = [], time.monotonic() + _EVERY

    def _learn(self) -> None:
        while True:
            with self.lock:
                self.lock.wait_for(lambda: self._closed or not self.is_current())
                if self._closed:
                    return
                change, turn, evidence = self._change, self._turn, self._session.evidence()
                checks = self._unchecked()[:_CHECKS_AHEAD]
            guesses = guess(evidence, turn, checks)
            places = np.flatnonzero(np.isin(guesses.numbers, checks)).tolist()
            made = ScreenPlan(
                change,
                plan(guesses.where(evidence.labels[guesses.numbers] == OPEN), turn),
                {own.classes[0]: own for own in in_bulk(guesses)},
                {int(guesses.numbers[own]): guesses.likeliest([own]) for own in places},
                float(guesses.sure[: guesses.drawn].sum() / max(guesses.drawn, 1)),
            )
            with self.lock:
                self.plan = made
                self.lock.notify_all()
