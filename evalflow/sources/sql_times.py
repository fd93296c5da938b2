"""Times in expressions: quoted ones, and the zone of those that have one."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timezone
from zoneinfo import ZoneInfo

import polars as pl

from evalflow.sources import dates
from evalflow.spec.sections import DatasetSpec

# The fields of a strftime format that the clock alone cannot fill. %% is here so that %%z is not taken for one.
_ZONE_FIELD = re.compile(r"(%%|%[-_0]?s|%:{0,3}z|%Z|%\+)")


def parse_moment(text: str, spec: DatasetSpec) -> datetime | None:
    """A quoted date or time, with its offset if it has one. None if it is none, or could be either of two."""
    text = text.strip()
    with suppress(ValueError):
        if re.match(r"\d{4}-\d\d-", text):
            return datetime.fromisoformat(text)
    if spec.date_format and dates.fits(text, spec.date_format):
        return datetime.strptime(text, spec.date_format)
    if not dates.looks_like_date(text):
        return None
    readings = {dates.to_datetime(pl.Series([text]), order).item() for order in dates.likely_orders(text)} - {None}
    if len(readings) != 1:
        return None
    clock: datetime = readings.pop()
    offset = pl.select(dates.offset_of(pl.lit(text))).item()
    return clock if offset is None else clock.replace(tzinfo=timezone(offset))


def comparable_moment(text: str, spec: DatasetSpec, *, in_utc: bool) -> datetime:
    """A quoted time without its offset: in UTC, or else on the clock of the times that it meets."""
    moment = parse_moment(text, spec)
    if moment is None:
        raise ValueError(f"{text!r} is not clearly a date. Write it as '2026-01-31' or '2026-01-31 13:05:00'")
    if moment.tzinfo is None:
        return moment
    if not in_utc and spec.timezone is None and moment.utcoffset():
        raise ValueError(
            f"{text!r} has an offset from UTC, but the times that it meets have none. "
            "Set `timezone` on the dataset, or leave the offset out"
        )
    zone = UTC if in_utc or spec.timezone is None else ZoneInfo(spec.timezone)
    return moment.astimezone(zone).replace(tzinfo=None)


def zone_fields(time_format: str) -> set[str]:
    return set(_ZONE_FIELD.findall(time_format)) - {"%%"}


def offset_seconds(clock: pl.Expr, utc: pl.Expr) -> pl.Expr:
    """How far the clock is ahead of UTC."""
    return (clock.cast(pl.Datetime("us")) - utc.cast(pl.Datetime("us"))).dt.total_seconds()


def strftime(time_format: str, clock: pl.Expr, utc: pl.Expr, zone: str | None) -> pl.Expr:
    """Field by field, because one Polars column cannot hold the different offsets that text may have."""
    clock = clock.cast(pl.Datetime("us"))
    utc = utc.cast(pl.Datetime("us"))

    def written(piece: str) -> pl.Expr:
        if not zone_fields(piece):
            return clock.dt.strftime(piece)
        if piece == "%+":
            return strftime("%Y-%m-%dT%H:%M:%S%.f%:z", clock, utc, zone)
        if piece.endswith("s"):
            return utc.dt.strftime(piece)
        if piece.endswith("z"):
            return _written_offset(offset_seconds(clock, utc), piece)
        if zone is None:
            raise ValueError("%Z needs the name of the times' zone. Set `timezone` on the dataset, or use %z")
        return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.strftime(piece)

    return pl.concat_str(written(piece) for piece in _ZONE_FIELD.split(time_format) if piece)


def _written_offset(seconds: pl.Expr, field: str) -> pl.Expr:
    digits = {"%z": "%H%M", "%:z": "%H:%M", "%::z": "%H:%M:%S", "%:::z": "%H"}[field]
    sign = pl.when(seconds < 0).then(pl.lit("-")).otherwise(pl.lit("+"))
    return sign + pl.from_epoch(seconds.abs()).dt.strftime(digits)
