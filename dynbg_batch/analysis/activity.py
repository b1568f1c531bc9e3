"""Activity curves and heat maps of any number of days, as lazy arrays with one Dask task for each day."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from dask.delayed import Delayed, delayed

from dynbg_batch.analysis import summaries
from dynbg_batch.analysis.catalog import Period, local_midnights, stored_times
from dynbg_batch.store.parts import Part
from dynbg_batch.store.schema import HEAT_CELL

MOST_BINS = 10_000_000

_SUMMED_AT_ONCE = 32


def activity(parts: list[Part], period: Period, every: str) -> xr.Dataset:
    edges = _edges(parts, period, every)
    times = stored_times(edges)
    pieces = []
    for part in parts:
        first, stop = np.searchsorted(times, Period.spanning([part]), "right")
        own = slice(max(first - 1, 0), stop + 1)
        pieces.append((own.start, _task(summaries.binned, part, period, times[own])))
    sums = da.from_delayed(delayed(_assembled)(pieces, len(times) - 1), (3, len(times) - 1), float)
    watched = da.where(sums[0] > 0, sums[0], np.nan)
    return xr.Dataset(
        {
            "watched": ("time", sums[0], {"long_name": "footage that was judged", "units": "s"}),
            "active": ("time", sums[1] / watched, {"long_name": "share of the time with an object"}),
            "foreground": ("time", sums[2] / watched, {"long_name": "mean share of the picture that is foreground"}),
        },
        {"time": edges[:-1].tz_convert(None), "local": ("time", edges[:-1].tz_localize(None))},
        {"timezone": parts[-1].timezone},
    )


def heat_map(parts: list[Part], period: Period) -> xr.DataArray:
    newest = parts[-1].edition
    shape = summaries.grid_shape(parts[-1])
    heats = [_task(summaries.heat, part, period) for part in parts]
    while len(heats) > _SUMMED_AT_ONCE:
        groups = [heats[start : start + _SUMMED_AT_ONCE] for start in range(0, len(heats), _SUMMED_AT_ONCE)]
        heats = [delayed(summaries.add_heat)(group, shape) for group in groups]
    share = da.from_delayed(delayed(_share)(heats, shape), shape, float)
    centres = {
        name: (np.arange(count) + 0.5) * HEAT_CELL * source / analysed
        for name, count, source, analysed in zip("yx", shape, newest.source_shape, newest.shape, strict=True)
    }
    return xr.DataArray(share, centres, ("y", "x"), "heat", {"long_name": "share of the time in the foreground"})


def _task(function: Callable[..., Any], part: Part, *arguments: Any) -> Delayed:
    # Left to itself, Dask would search each of the part's videos for tasks.
    return delayed(function)(delayed(part, traverse=False), *arguments)


def _edges(parts: list[Part], period: Period, every: str) -> pd.DatetimeIndex:
    """Bins that begin at the camera's midnight, from the first to the last footage in the period."""
    try:
        step = pd.Timedelta(every)
    except ValueError:
        step = pd.Timedelta(0)
    if not step >= pd.Timedelta(milliseconds=1):
        raise ValueError(f"every must be a length of time, such as '10min', '1h' or '1D', not {every!r}")
    (since, until), zone = Period.spanning(parts).within(period), parts[-1].timezone
    first, last = pd.to_datetime([since, until - 1], unit="us", utc=True).tz_convert(zone)
    if (last - first) / step > MOST_BINS:
        raise ValueError(f"that is over {MOST_BINS:,} bins: choose a shorter period, or longer bins than {every}")
    if step % pd.Timedelta(days=1):
        midnight = local_midnights(pd.DatetimeIndex([first.date()]), zone)[0]
        return pd.date_range(first - (first - midnight) % step, last + step, freq=step)
    return local_midnights(pd.date_range(first.date(), last.date() + step, freq=step), zone)


def _assembled(pieces: list[tuple[int, np.ndarray]], bins: int) -> np.ndarray:
    sums = np.zeros((3, bins))
    for first, piece in pieces:
        sums[:, first : first + piece.shape[1]] += piece
    return sums


def _share(heats: list[summaries.Heat], shape: tuple[int, int]) -> np.ndarray:
    total = summaries.add_heat(heats, shape)
    return total.foreground / (total.frames or np.nan)
