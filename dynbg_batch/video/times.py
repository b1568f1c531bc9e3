"""When a recording began: from its name, else its metadata, else its modification time."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from typing import Literal, NamedTuple

from dynbg_batch.video.files import VideoError
from dynbg_batch.video.find import Source, images_in
lazy from dynbg_batch.video.probe import Info

_DATE = r"(?<!\d)(?P<Y>(?:19|20)\d\d)[-_./]?(?P<m>0[1-9]|1[0-2])[-_./]?(?P<d>[0-3]\d)"
_CLOCK = r"(?P<H>[0-2]\d)[-_.:h ]?(?P<M>[0-5]\d)[-_.:m ]?(?P<S>[0-5]\d)"
_JOINT = r"(?:[-_. ]{1,3}|T| at |)"
# An offset with a minus needs the ISO "T", or it could not be told from an end time or a counter.
_OFFSET = r"(?:Z(?![a-z])|\+\d\d(?::?\d\d)?(?!\d))"
_FOLDERS = r"(?!\d)[^/]*/(?:[^/]+/){0,3}?"
_LAST = r"(?!\d)[^/]*$"

# In order of trust. Each ends in the path's last part, and takes the first time there: some names go on with the end.
_USUAL_NAMES = [
    re.compile(pattern, re.ASCII | re.IGNORECASE)
    for pattern in (
        rf"{_DATE}T{_CLOCK}(?:\.(?P<f>\d{{1,6}}))?(?P<z>-(?:0\d|1[0-2]):?[03]0){_LAST}",  # 2026-03-01T06:00:00-05:00
        rf"{_DATE}{_JOINT}{_CLOCK}(?:\.?(?P<f>\d{{3}}(?:\d{{3}})?))?(?P<z>{_OFFSET})?{_LAST}",  # 20260301_060000
        rf"{_DATE}{_JOINT}(?P<H>[0-2]\d)[-_.:h]?(?P<M>[0-5]\d)(?P<z>{_OFFSET})?{_LAST}",  # 2026-03-01_06-00
        rf"{_DATE}{_FOLDERS}(?:[^/]*?[^/\d])??(?<![a-z]\d)(?<![a-z]){_CLOCK}{_LAST}",  # 2026-03-01/cam1_060000
        rf"{_DATE}[-_/]?(?P<H>[0-2]\d)/(?:[^/]+/)?(?P<M>[0-5]\d)(?:[-_.m]?(?P<S>[0-5]\d))?{_LAST}",  # 20260301/06/00.00
        rf"{_DATE}{_FOLDERS}(?P<H>[0-2]\d)[-_.:h](?P<M>[0-5]\d){_LAST}",  # 2026-03-01/06-00
        rf"(?<!\d)(?P<s>1[3-9]\d{{8}})(?P<f>\d{{3}})?{_LAST}",  # 1772344800, POSIX seconds
    )
]

_DIRECTIVES = {
    **dict.fromkeys("ymdHIMS", r"\d\d?"),
    **{"Y": r"\d{4}", "j": r"\d{3}", "f": r"\d{1,6}", "s": r"\d{9,10}", "z": r"Z|[+-]\d\d:?\d\d"},
    **{"b": "[A-Za-z]{3}", "B": "[A-Za-z]{3,9}", "p": "[AaPp][Mm]"},
}


class Start(NamedTuple):
    time: datetime  # UTC
    basis: Literal["name", "metadata", "modified"]


def start_time(source: Source, zone: tzinfo, pattern: str | None, info: Callable[[], Info]) -> Start:
    """`info` opens the file, so it is called only if the name does not settle the matter."""
    named = named_time(source.path, pattern)
    if named is None and source.images:
        with suppress(OSError, IndexError):  # the folder may be gone by now
            named = named_time(images_in(source.path)[0].path, pattern)
    if named is None:
        return next(_other_evidence(source, info))
    if named.tzinfo:
        return Start(named.astimezone(UTC), "name")
    first, second = (named.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    # The two differ around a change of the clocks. In the missing hour, `first` reads a clock not yet put forward.
    if first < second:
        for evidence in _other_evidence(source, info):
            for candidate in (first, second):
                if abs(evidence.time - candidate) < (second - first) / 2:
                    return Start(candidate, "name")
    return Start(first, "name")


def named_time(path: str, pattern: str | None = None) -> datetime | None:
    """The time that a path spells, with a zone only if it names one. The empty pattern finds none."""
    path = path.replace(os.sep, "/")
    if pattern is None:
        matches = (expression.search(path) for expression in _USUAL_NAMES)
    else:
        matches = (compile_pattern(given).match(path) for given in [pattern] if given)
    for match in filter(None, matches):
        with suppress(ValueError):  # the 31st of February is some other number
            return _as_time({code: text for code, text in match.groupdict().items() if text})
    return None


@cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Turn `strptime` codes, with `*` for any part of a name, into a search for their last place in a path."""
    codes = [code for code in re.findall("%(.?)", pattern) if code != "%"]
    for code in codes:
        if code not in _DIRECTIVES:
            raise ValueError(f"%{code} is not a time code; these are: {' '.join('%' + known for known in _DIRECTIVES)}")
    if "s" not in codes and not all(set(codes) & set(needed) for needed in ("Yy", "mbBj", "dj")):
        raise ValueError("the pattern needs a year, a month and a day, as in %Y%m%d_%H%M%S")
    unnamed, parts = set(codes), []
    for part in re.findall("%.|.", pattern):
        if (code := part[1:]) in _DIRECTIVES:
            parts.append(f"(?{f'P<{code}>' if code in unnamed else ':'}{_DIRECTIVES[code]})")
            unnamed.discard(code)
        else:
            parts.append("[^/]*?" if part == "*" else re.escape(part[-1]))
    return re.compile(r"(?:.*/)?[^/]*?(?:(?<!\d)|(?!\d))" + "".join(parts), re.ASCII)


def _as_time(fields: dict[str, str]) -> datetime:
    if "s" in fields:
        return datetime.fromtimestamp(float(f"{fields['s']}.{fields.get('f', 0)}"), UTC)
    if "z" in fields:
        fields["z"] = fields["z"].upper() if len(fields["z"]) != 3 else fields["z"] + "00"
    return datetime.strptime(" ".join(fields.values()), " ".join(f"%{code}" for code in fields))


def _other_evidence(source: Source, info: Callable[[], Info]) -> Iterator[Start]:
    created, duration = None, 0.0
    with suppress(VideoError, OSError):  # a file that cannot be read still has its place in a camera's day
        known = info()
        created, duration = known.created, known.duration
    if created:
        yield Start(created, "metadata")
    yield Start(datetime.fromtimestamp(source.modified, UTC) - timedelta(seconds=duration), "modified")
