"""Habits of writing that differ from file to file, such as the decimal mark."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from .problems import Ambiguous, shown


class Convention:
    """A choice made by the user's flag, or else by the cells that can be read only one way."""

    def __init__(self, flag: str, choice: str | None, clues: dict[str, str]) -> None:
        self.flag = flag
        self.choice = choice
        self.doubtful = False  # whether the cells together cast doubt on what each says alone
        self._clues = {choice: re.compile(rf"^\s*(?:{clue})\s*$") for choice, clue in clues.items()}

    def learn(self, texts: pa.Array) -> None:
        """Settle on the choice that most cells point to, so that a slip is the bad cell."""
        if self.choice is None:
            votes = {
                choice: pc.match_substring_regex(texts, clue.pattern).true_count
                for choice, clue in self._clues.items()
            }
            if any(votes.values()):
                self.choice = max(votes, key=votes.__getitem__)

    def of(self, text: str) -> str:
        """The choice that applies to this text."""
        if self.choice:
            return self.choice
        for choice, clue in self._clues.items():
            if clue.match(text) and not self.doubtful:
                return choice
        flags = " or ".join(f"{self.flag} {choice}" for choice in self._clues)
        raise Ambiguous(f"{shown(text)} is ambiguous: give {flags}")
