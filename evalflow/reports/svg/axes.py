"""Axes: where a value lies along one, and which round values to mark."""

import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = 86_400
_TIME_STEPS = (
    1,
    5,
    15,
    60,
    300,
    900,
    3600,
    3 * 3600,
    6 * 3600,
    12 * 3600,
    *(days * _DAY for days in (1, 2, 3, 4, 7, 10, 14, 21)),
)
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 12_000, 120_000)
_LARGEST = 1e300  # so that a span cannot overflow


class Axis(NamedTuple):
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    is_logarithmic: bool = False  # `low` and `high` are then powers of ten

    def share(self, value: float) -> float:
        """From 0 at the low end to 1 at the high end. What lies beyond is drawn at the end."""
        if self.is_logarithmic:
            value = _power_of(value)
        return min(max((value - self.low) / (self.high - self.low), 0.0), 1.0)


def number_axis(values: Iterable[float], most_ticks: int = 6, *, padding: float = 0.03) -> Axis:
    numbers = [min(max(value, -_LARGEST), _LARGEST) for value in values]
    low = min(numbers)
    high = max(numbers)
    if high - low <= max(abs(high) * 1e-12, 1 / _LARGEST):
        half = abs(high) / 10 if abs(high) > 1 / _LARGEST else 1.0
        low -= half
        high += half
    margin = (high - low) * padding
    low -= margin
    high += margin
    whole = len(set(numbers)) > 1 and all(value == round(value) for value in numbers) and high - low > 1.5
    step = _round_step((high - low) / most_ticks)
    step = max(step, 1) if whole else step
    ticks = [place * step for place in range(math.ceil(low / step), math.floor(high / step) + 1)]
    largest = max(abs(low), abs(high))
    return Axis(low, high, [(tick, _tick_text(tick, step, largest)) for tick in ticks])


def log_axis(values: Iterable[float], most_ticks: int = 5) -> Axis:
    powers = [_power_of(value) for value in values]
    low = math.floor(min(powers))
    high = max(*powers, low + 1)
    every = math.ceil((high - low) / most_ticks)
    ticks = [10.0**power for power in range(low, math.floor(high) + 1, every)]
    return Axis(low, high, [(tick, f"{tick:g}") for tick in ticks], is_logarithmic=True)


def _power_of(value: float) -> float:
    return math.log10(max(value, 1 / _LARGEST))


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _tick_text(tick: float, step: float, largest: float) -> str:
    if tick == 0:
        return "0"
    if largest >= 1e15 or largest < 1e-4:
        return f"{tick:.12g}"
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if largest >= max(size, 1e4) and step >= size / 10:
            return f"{tick / size:.12g}{suffix}"
    decimals = max(-math.floor(math.log10(step) + 1e-9), 0)
    return f"{tick:.{decimals}f}".rstrip("0").rstrip(".") if decimals else f"{tick:.0f}"


def category_axis(names: list[str], most_ticks: int) -> Axis:
    every = math.ceil(len(names) / most_ticks)
    return Axis(-0.5, len(names) - 0.5, list(enumerate(names))[::every])


def seconds(iso: str) -> float:
    """Clock time as written: an axis shows the data's own time zone."""
    return (datetime.fromisoformat(iso).replace(tzinfo=UTC) - _EPOCH).total_seconds()


def time_axis(values: list[float], most_ticks: int = 5) -> Axis:
    first = min(values)
    last = max(values)
    margin = (last - first) * 0.02 or _DAY
    low = first - margin
    high = last + margin
    finest = _DAY if all(value % _DAY == 0 for value in values) else 1
    step = next((step for step in _TIME_STEPS if step >= max((high - low) / most_ticks, finest)), None)
    is_monthly = finest == _DAY and all(_moment(value).day == 1 for value in values)
    if step is None or is_monthly:
        return Axis(low, high, _month_ticks(first, last, most_ticks))
    origin = first - first % _DAY
    ticks = [
        origin + place * step for place in range(math.ceil((low - origin) / step), int((high - origin) // step) + 1)
    ]
    clock = "%H:%M" if step >= 60 else "%H:%M:%S"
    formats = (clock if tick % _DAY else "%d %b" if place else "%d %b %Y" for place, tick in enumerate(ticks))
    return Axis(low, high, [(tick, f"{_moment(tick):{each}}") for tick, each in zip(ticks, formats, strict=True)])


def _month_ticks(first: float, last: float, most_ticks: int) -> list[tuple[float, str]]:
    start, end = (moment.year * 12 + moment.month - 1 for moment in map(_moment, (first, last)))
    step = next(step for step in _MONTH_STEPS if (end - start) / step < most_ticks)
    moments = [
        datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC) for month in range(start, end + 1) if not month % step
    ]
    ticks = [
        ((moment - _EPOCH).total_seconds(), f"{moment:%Y}" if step >= 12 else f"{moment:%b %Y}") for moment in moments
    ]
    return [tick for tick in ticks if tick[0] >= first]


def _moment(value: float) -> datetime:
    return _EPOCH + timedelta(seconds=value)
