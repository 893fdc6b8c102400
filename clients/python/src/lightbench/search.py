"""Finding runs."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import TypeAlias

from .errors import BadInput

#: A date or a time, or text such as "2027-01-31" or "2027-01-31 18:00". Without a zone, it is local.
Moment: TypeAlias = str | date
_STATUSES = ("queued", "running", "paused", "interrupted", "failed", "aborted", "completed")
#: Each form of text stands for a span of time.
_FORMS = {
    "%Y-%m-%d": timedelta(days=1),
    "%Y-%m-%d %H:%M": timedelta(minutes=1),
    "%Y-%m-%d %H:%M:%S": timedelta(seconds=1),
}


def seconds_of(moment: Moment | None, *, end: bool) -> float:
    """Since 1970, at the start or the end of the day, minute or second that is given. None gives 0."""
    if moment is None:
        return 0
    if isinstance(moment, datetime):
        # The method of a pandas Timestamp would take a time with no zone for UTC.
        return datetime.timestamp(moment)
    if isinstance(moment, date):
        return datetime.combine(moment + timedelta(days=end), time()).timestamp()
    for form, span in _FORMS.items():
        with contextlib.suppress(ValueError):
            return (datetime.strptime(str(moment).replace("T", " "), form) + span * end).timestamp()
    raise BadInput(f"{moment!r} is not a date. Write it as '2027-01-31' or '2027-01-31 18:00'.")


def _fits(text: str, pattern: str) -> bool:
    parts = [re.escape(part).replace(r"\?", ".") for part in pattern.split("*")]
    # Each inner part takes its first place for good, so that many stars cannot make the search slow.
    inner = "".join(f"(?>.*?{part})" for part in parts[1:-1])
    whole = parts[0] + inner + (f".*{parts[-1]}" if len(parts) > 1 else "")
    return re.fullmatch(whole, text, re.ASCII | re.IGNORECASE | re.DOTALL) is not None


@dataclass(frozen=True)
class Search:
    """As `lightbench.v1.Search` in docs/api.md."""

    text: str = ""
    name: str = ""
    tag: str = ""
    status: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)
    since: float = 0
    before: float = 0
    newest: int = 0

    def __post_init__(self) -> None:
        if self.status and self.status not in _STATUSES:
            raise BadInput(f"'{self.status}' is not a status. Use one of {', '.join(_STATUSES)}.")

    def matches(
        self, name: str, status: str, submitted: float, tags: list[str], fields: Mapping[str, str], notes: Iterable[str]
    ) -> bool:
        """For a folder that no daemon serves."""
        return (
            any(_fits(text, f"*{self.text}*") for text in (name, *tags, *fields.values(), *notes))
            and _fits(name, self.name or "*")
            and self.tag in ("", *tags)
            and self.status in ("", status)
            and all(_fits(fields[key], wanted) if key in fields else not wanted for key, wanted in self.fields.items())
            and self.since <= submitted < (self.before or float("inf"))
        )
