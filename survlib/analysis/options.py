"""What the user says about their file. The command's options are made from these fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

ROLES = ("time", "start", "end", "event", "entry", "visit", "id")


def _one(metavar: str, text: str, **more: Any) -> Any:
    return field(default=None, metadata={"metavar": metavar, "help": text, **more})


def _several(metavar: str, text: str, kind: type = str) -> Any:
    parsing = {"nargs": "+", "action": "extend", "type": kind}
    return field(default=(), metadata={"metavar": metavar, "help": text, **parsing})


def _flag(text: str) -> Any:
    return field(default=False, metadata={"help": text, "action": "store_true"})


@dataclass(frozen=True)
class Options:
    """The meaning of a table's columns. Give ``event``, and ``time`` or ``start`` and ``end``.

    One value may stand wherever a list does.
    """

    event: str = _one("COL", "whether the event was observed", required=True)
    time: Sequence[str] = _several(
        "COL", "time of the event or of the last follow-up; of several, the first filled in"
    )
    start: str | None = _one("COL", "start date, with --end in place of --time")
    end: Sequence[str] = _several(
        "COL", "date of the event or of the last follow-up; of several, the first filled in"
    )
    as_of: str | None = _one("DATE", "the end date of censored rows that have none")
    event_value: Sequence[str] = _several("VALUE", "the codes that mean the event")
    censored: Sequence[str] = _several("VALUE", "the codes that mean no event; the others compete")
    skip_incomplete: bool = _flag("leave out the rows that lack a time or an event code")
    id: str | None = _one("COL", "the subject")
    entry: str | None = _one("COL", "time or date at which the row's observation began")
    visit: str | None = _one("COL", "time or date at which the row's values were seen")
    separate_rows: bool = _flag("each of a subject's rows is a life of its own, as with two eyes")
    use: Sequence[str] = _several("COL", "the covariates; every other column is left out")
    drop: Sequence[str] = _several("COL", "columns to leave out")
    keep: Sequence[str] = _several("COL", "columns to use although they are in doubt or left out")
    categorical: Sequence[str] = _several("COL", "columns to read as labels, keeping letter case")
    missing: Sequence[str] = _several("WORD", "words or codes that mean a blank covariate")
    within: float | None = _one("TIME", "how far ahead to look for those still at risk", type=float)
    at: Sequence[float] = _several("TIME", "times at which to predict survival", float)
    by: str | None = _one("COL", "groups to compare")
    predict: str | None = _one("FILE", "a second file, of new subjects to predict")
    unit: str | None = _one("WORD", "the unit of --time, for labels")
    sheet: str | None = _one("NAME", "the sheet of FILE to read")
    decimal: str | None = _one("MARK", "point or comma", choices=["point", "comma"])
    date_format: str | None = _one("FORMAT", "how dates are written, as in %%d/%%m/%%y")

    def __post_init__(self) -> None:
        for option in (option for option in fields(self) if "nargs" in option.metadata):
            given = getattr(self, option.name)
            values = [] if given is None else [given] if np.isscalar(given) else given
            object.__setattr__(self, option.name, tuple(map(option.metadata["type"], values)))
        self._check()

    def _check(self) -> None:
        if self.event is None:
            raise ValueError("Name the column that says whether the event happened, with --event.")
        if bool(self.time) == bool(self.end) or bool(self.start) != bool(self.end):
            raise ValueError("Give either --time, or both --start and --end.")
        if self.time and self.as_of is not None:
            raise ValueError("--as-of fills in end dates, so it needs --start and --end.")
        if self.end and self.unit not in (None, "days"):
            raise ValueError("Times between dates are in days. Leave out --unit.")
        if self.visit and (self.id is None or self.entry or self.separate_rows):
            raise ValueError(
                "--visit needs --id, and goes with neither --entry nor --separate-rows."
            )
        if not all(0 <= time < np.inf for time in self.at):
            raise ValueError(f"--at needs finite times that are not negative, not {list(self.at)}.")
        if self.within is not None and not 0 < self.within < np.inf:
            raise ValueError(f"--within needs a finite time above zero, not {self.within}.")

    @property
    def roles(self) -> dict[str, Sequence[str]]:
        """The columns that say who was followed, for how long, and to what end."""
        given = {role: getattr(self, role) for role in ROLES if getattr(self, role)}
        return {role: [names] if isinstance(names, str) else names for role, names in given.items()}

    @property
    def role_columns(self) -> list[str]:
        """Every column that has a role, once."""
        return list(dict.fromkeys(name for names in self.roles.values() for name in names))
