"""A job: what to read, how to model it and where to write, checked before any work begins.

Command-line options, Python arguments and job files share one flat set of names: the fields of `Job`, `Camera` and
`Settings`.
"""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, time
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, Field, ValidationError, ValidationInfo, field_validator, model_validator

from dynbg_batch.models.data import CELL
from dynbg_batch.models.settings import Section, Settings
from dynbg_batch.video.files import absolute, as_text, is_url
from dynbg_batch.video.times import compile_pattern

Options = dict[str, Any]
Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class JobError(ValueError):
    """The job cannot be run as it is written."""


def _check_place(place: str) -> str:
    if is_url(place) and not place.startswith("s3://"):
        raise ValueError("a place is a path or an s3://bucket/key address")
    if is_url(place) and ("@" in place.split("/")[2] or ":" in place.split("/")[2]):
        raise ValueError("give credentials and the endpoint in the AWS_ environment variables, not in the address")
    return place


Place = Annotated[str, Field(min_length=1), AfterValidator(_check_place)]


class Camera(Section):
    """Recordings that share their options. Without a name, each of them is modelled on its own."""

    name: str | None = Field(None, min_length=1, max_length=200, coerce_numbers_to_str=True)
    sources: tuple[Place, ...] = Field(min_length=1, description="Files, folders and folders of numbered images")
    timezone: str = Field("UTC", description="Of the times in names, of days, and of `since` and `until`")
    time_pattern: str | None = Field(None, description="Where a name gives the start, as in %Y%m%d_%H%M%S")
    since: datetime | None = Field(None, description="Only recordings that start at this time or later")
    until: datetime | None = Field(None, description="Only recordings that start before this time")
    scale: int | None = Field(None, ge=1, le=64, description="Analyse at 1/N size")
    frame_rate: float | None = Field(None, gt=0, le=1000, description="Of recordings that have no timestamps")
    keep_score: bool = Field(False, description="Store each pixel's score beside its mask")
    snapshot_seconds: float = Field(3600, gt=0, description="Footage between snapshots of the model")
    settings: Settings = Settings()

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except KeyError, ValueError, OSError:
            zones = {zone.rpartition("/")[2]: zone for zone in sorted(available_timezones(), key=len, reverse=True)}
            hint = _suggest(name, {zone: zone for zone in zones.values()} | zones) or "; one is 'Europe/Oslo'"
            raise ValueError(f"there is no time zone {name!r}{hint}") from None

    @field_validator("time_pattern")
    @classmethod
    def _is_a_pattern(cls, pattern: str | None) -> str | None:
        if pattern:
            compile_pattern(pattern)
        return pattern

    @field_validator("since", "until", mode="before")
    @classmethod
    def _in_the_cameras_zone(cls, given: Any, known: ValidationInfo) -> datetime | None:
        if given is None:
            return None
        if isinstance(given, date) and not isinstance(given, datetime):
            given = datetime.combine(given, time())
        try:
            moment = given if isinstance(given, datetime) else datetime.fromisoformat(str(given).strip())
            return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(known.data.get("timezone", "UTC"))).astimezone(UTC)
        except ValueError, OverflowError:
            raise ValueError(f"{str(given)!r} is not a time like 2026-03-01 or 2026-03-01T06:00") from None

    @model_validator(mode="after")
    def _period_is_not_empty(self) -> Self:
        if self.since and self.until and self.since >= self.until:
            raise ValueError("since must be earlier than until, which is the first moment left out")
        return self


class Job(Section):
    out: Place = Field(description="The store")
    cameras: tuple[Camera, ...]
    report: Place | None = Field(None, description="Where to write a report after each run: an .html file or a folder")
    report_days: int = Field(90, ge=1, le=100_000, description="How many of the last days of footage it covers")
    redo: bool = Field(False, description="Recompute the inputs that were done with other settings")
    keep_old: bool = Field(False, description="Leave what was done with other settings, and use these from now on")
    workers: int | None = Field(None, ge=1, le=1024, description="Processes of the local cluster")
    scheduler: str | None = Field(None, min_length=1, description="The address of a Dask cluster that is running")
    scratch: Place | None = Field(None, description="Where decoded frames wait")
    keep_frames: bool = Field(False, description="Store the decoded frames beside the masks")
    tile: int | None = Field(None, ge=1, description="The side of a tile in pixels, rounded up to a multiple of 32")
    segment_frames: int | None = Field(None, ge=1, description="About how many frames one task decodes and commits")
    stall_seconds: float = Field(60, gt=0, description="How long the decoder may make no progress on a file")
    worker_wait_seconds: float = Field(3600, gt=0, description="How long to wait while a cluster has no workers")

    @field_validator("scheduler")
    @classmethod
    def _is_an_address(cls, address: str | None) -> str | None:
        if address and not re.fullmatch(r"((tcp|tls|wss?|ucx)://)?([\w.-]+|\[[\w:%]+\]):\d{1,5}|inproc://.+", address):
            raise ValueError(f"{address!r} is not an address like tcp://host:8786 or tls://host:8786")
        return address

    @field_validator("tile")
    @classmethod
    def _in_whole_cells(cls, side: int | None) -> int | None:
        return side and -(-side // CELL) * CELL

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.redo and self.keep_old:
            raise ValueError("choose one of redo and keep_old")
        return self


_JOB_NAMES = Job.model_fields.keys() - {"cameras"}
_PATH_NAMES = {"sources", "source", "out", "report", "scratch", "image", "training_clip"}
_CAMERA_NAMES = Camera.model_fields.keys() - {"name", "settings"}


def make_job(inputs: Inputs, /, **options: Any) -> Job:
    """The job for some recordings, or for one job file. Options override the file's, and None is no option."""
    paths = [os.fspath(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    given = _with_absolute_paths(_nested(options), "")
    if not any(path.lower().endswith(".toml") for path in paths):
        return _build(_with_absolute_paths({"sources": paths}, ""), given)
    if len(paths) > 1:
        raise JobError("a job file names its own sources, so it must be the only input")
    try:
        return _build(_with_absolute_paths(_read_file(paths[0]), Path(absolute(paths[0])).parent), given)
    except JobError as error:
        raise JobError("\n".join(f"{paths[0]}: {line}" for line in str(error).splitlines())) from None


def parse_assignments(assignments: Iterable[str]) -> Options:
    """Options from texts like `sensitivity=0.6`. A value is read as in a job file, and failing that as plain text."""
    options = {}
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise JobError(f"--set takes NAME=VALUE, not {assignment!r}")
        try:
            options[name] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            options[name] = value
    return options


def _read_file(path: str) -> Options:
    try:
        return tomllib.loads(Path(absolute(path)).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise JobError(error.strerror) from None
    except UnicodeDecodeError:
        raise JobError("the file is not UTF-8 text: save it with that encoding") from None
    except tomllib.TOMLDecodeError as error:
        hint = "; write a path with backslashes in 'single quotes'" if "\\" in str(error) or "hex" in str(error) else ""
        raise JobError(f"this is not valid TOML: {error}{hint}") from None


def _build(written: Options, given: Options) -> Job:
    """A camera's own options override those at the top of the file, and `given` overrides both."""
    tables, overrides = _camera_tables(written), _camera_tables(given)
    chosen = given.pop("camera", None) if tables else None
    for name in [*overrides, *([] if chosen is None else [chosen])]:
        if name not in tables:
            raise JobError(f"there is no camera {name!r}{_suggest(str(name), {name: name for name in tables})}")
    top = _merged(written, given)
    name, sources = top.pop("camera", None), top.pop("sources", None)
    own = {key: top.pop(key) for key in _JOB_NAMES & top.keys()}
    given = {key: value for key, value in given.items() if key in top}

    mistakes: dict[str, None] = {}
    cameras = []
    if sources or not tables:
        cameras.append(_camera(name, top | {"sources": sources or ()}, {}, mistakes))
    elif name is not None:
        mistakes["camera: this names the sources at the top of the file, and there are none"] = None
    for name, table in tables.items():
        options = _merged(top, table, given, overrides.get(name, {}))
        cameras.append(_camera(name, options, table | overrides.get(name, {}), mistakes))
    cameras = [camera for camera in cameras if camera and chosen in (None, camera.name)]
    job = _validate(Job, own | {"cameras": cameras}, mistakes, "", {})
    if job is None or mistakes:
        raise JobError("\n".join(mistakes))
    return job


def _camera_tables(options: Options) -> dict[str, Options]:
    tables = options.pop("cameras", {})
    misnamed = isinstance(options.get("camera"), dict | list)
    if misnamed or not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise JobError("give each camera a table of its own, headed [cameras.NAME]")
    return tables


def _camera(name: Any, options: Options, own: Options, mistakes: dict[str, None]) -> Camera | None:
    fields = {key: value for key, value in options.items() if key in _CAMERA_NAMES}
    settings = {key: value for key, value in options.items() if key not in _CAMERA_NAMES}
    return _validate(Camera, fields | {"name": name, "settings": settings}, mistakes, f"cameras.{name}", own)


def _validate[Model: BaseModel](
    model: type[Model], fields: Options, mistakes: dict[str, None], table: str, own: Options
) -> Model | None:
    """Add a line to `mistakes` for each one, under the key as the user wrote it. `own` is what stands in `table`."""
    try:
        return model.model_validate(fields)
    except ValidationError as errors:
        for error in errors.errors():
            place = [part for index, part in enumerate(error["loc"]) if (index, part) != (0, "settings")]
            if error["type"] == "too_short" and len(error["input"]) >= error["ctx"]["min_length"]:
                continue  # it is short only of the items that were themselves refused
            cause = _cause(error, ".".join(part for part in place if isinstance(part, str)))
            place = ["camera"] if place == ["name"] and error["type"] != "extra_forbidden" else place
            if (own or "sources" not in fields) and table and (not place or place[0] in {*own, "sources"}):
                place.insert(0, table)
            key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
            mistakes[f"{key}: {cause}" if key else cause] = None
        return None


def _cause(error: Mapping[str, Any], name: str) -> str:
    match error["type"]:
        case "extra_forbidden" if name in _JOB_NAMES:
            return "this is an option of the whole job, so it belongs above the first [cameras.NAME]"
        case "extra_forbidden":
            known = [*_JOB_NAMES, *_CAMERA_NAMES, "camera", "cameras", *_names(Settings)]
            spellings = {known_name.rpartition(".")[2]: known_name for known_name in known}
            return "there is no such setting" + _suggest(name, spellings | {name: name for name in known})
        case "missing" | "too_short" if name == "sources":
            return "name at least one file or folder of recordings"
        case "missing" if name == "out":
            return "name the store to write, as in --out results.zarr"
        case "value_error":
            return str(error["ctx"]["error"])
        case "literal_error":
            choices = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            hint = _suggest(str(error["input"]), {choice: choice for choice in choices})
            return f"should be {error['ctx']['expected']}, not {error['input']!r}{hint}"
        case "model_type":
            return f"should be a table of settings, not {error['input']!r}"
    message = error["msg"].removeprefix("Input ").partition(", unable to")[0].replace("tuple", "list")
    return f"{message[0].lower()}{message[1:]}, not {error['input']!r}"


def _names(annotation: Any) -> Iterator[str]:
    """The dotted names of all fields within a type."""
    for inner in get_args(annotation):
        yield from _names(inner)
    for name, field in getattr(annotation, "model_fields", {}).items():
        yield name
        yield from (f"{name}.{inner}" for inner in _names(field.annotation))


def _suggest(wrong: str, spellings: dict[str, str]) -> str:
    meanings = {spelling.lower(): meaning for spelling, meaning in spellings.items()}
    nearest = get_close_matches(wrong.lower(), meanings, n=1, cutoff=0.55)
    return f"; did you mean {meanings[nearest[0]]!r}?" if nearest else ""


def _nested(options: Options) -> Options:
    """Turn `a.b` into a table `a` that holds `b`."""
    nested: Options = {}
    for name, value in options.items():
        if value is not None:
            for part in reversed(name.split(".")):
                value = {part: value}
            nested = _merged(nested, value)
    return nested


def _merged(*layers: Options) -> Options:
    merged: Options = {}
    for layer in layers:
        for key, value in layer.items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = _merged(merged[key], value) if both_tables else value
    return merged


def _with_absolute_paths(value: Any, base: str | Path, key: str = "") -> Any:
    """Paths are resolved at once, since workers have other working folders. One source may stand without a list."""
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_unset=True)
    if isinstance(value, dict):
        return {name: _with_absolute_paths(item, base, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_absolute_paths(item, base, "source" if key == "sources" else key) for item in value]
    if isinstance(value, str | os.PathLike) and key in _PATH_NAMES:
        path = absolute(value, base) if value else ""
        return {"sources": [as_text(path)], "source": as_text(path)}.get(key, path)
    return value
