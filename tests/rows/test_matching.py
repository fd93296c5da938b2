"""The join by itself, against dictionaries: for any order, budget and kind of id, and where every hash is the same."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

from evalflow.core.columns import ID_HASH, KEPT, ROW
from evalflow.data import hashing, id_hashes, matching, packed_ids, piles
from evalflow.errors import DataError
from tests.helpers import evaluate, value

AWKWARD = [
    "",
    "\0",
    "a",
    "a\0",
    "a ",
    "é",
    "12345678",
    "123456789",
    "x" * 64,
    "x" * 65,
    "x" * 64 + "y",
    "x" * 200,
    None,
]
POOLS = {
    "text": pl.Series([*AWKWARD, *(f"order-{number**3}" for number in range(300))]),
    "one length": pl.Series([f"order-{number:010}" for number in range(300)]),
    "integers": pl.Series([None, -1, 2**63 - 1, *range(300)]),
    "wide integers": pl.Series([2**64, 2**65, *range(300)], dtype=pl.Int128),
    "floats": pl.Series([None, 0.0, -0.0, *np.arange(300) / 7], dtype=pl.Float32),
    "dates": pl.Series(range(300)).cast(pl.Date),
}


@pytest.fixture(params=["one pile", "many piles", "on disk", "one hash"])
def _budget(request, monkeypatch):
    if request.param in ("many piles", "on disk"):
        monkeypatch.setattr(piles, "PILE_BYTES", 5000)
    if request.param == "on disk":
        monkeypatch.setattr(piles, "MEMORY_BYTES", 0)
    if request.param == "one hash":
        monkeypatch.setattr(packed_ids, "_hashes", lambda _columns, rows: np.zeros(rows, np.uint64))


def drawn(pool, random, rows=500):
    ids = {"id:a": pool.gather(random.integers(len(pool), size=rows)), "id:b": random.integers(2, size=rows)}
    return pl.DataFrame({ROW: np.arange(rows) * 3, **ids, KEPT: random.random(rows) < 0.8})


def ids_of(frame):
    return frame.select("id:a", "id:b").rows()


@pytest.mark.usefixtures("_budget")
@pytest.mark.parametrize("kind", POOLS)
def test_matches_and_faults_are_those_of_a_dictionary(kind, tmp_path):
    random = np.random.default_rng(0)
    own, other = drawn(POOLS[kind], random), drawn(POOLS[kind], random)
    other = other.with_columns(label=pl.format("row {}", ROW).cast(pl.Categorical), pair=pl.concat_list(ROW, ROW))
    found = matching.match(own.lazy(), other.lazy(), 500, tmp_path)

    by_id = dict(zip(ids_of(other.filter(KEPT)), other.filter(KEPT).select("label", "pair").rows(), strict=True))
    assert found.columns.collect().rows() == [by_id.get(each, (None, None)) for each in ids_of(own.filter(KEPT))]
    for table, across, tally in (own, other, found.own), (other, own, found.other):
        ids, rows = ids_of(table.filter(KEPT)), table.filter(KEPT)[ROW].to_list()
        last_row = dict(zip(ids, rows, strict=True))
        repeated = sorted(last_row[each] for each, times in Counter(ids).items() if times > 1)
        known = set(ids_of(across))
        unmatched = [row for each, row in zip(ids, rows, strict=True) if each not in known]
        assert (tally.rows, tally.has_blanks) == (len(ids), any(None in each for each in ids))
        for fault, expected in (tally.repeated, repeated), (tally.unmatched, unmatched):
            assert (fault.ids, fault.first.collect()[ROW].to_list()) == (len(expected), expected[:5])


def splitmix(state):
    state = (state + 0x9E3779B97F4A7C15) % 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


def hash_by_hand(text):
    if text and text.isdigit():
        return splitmix(int(text))
    content = (text or "").encode()
    state = len(content)
    for start in range(0, len(content), 8):
        state = splitmix(state + int.from_bytes(content[start : start + 8].ljust(8), "little"))
    return splitmix(state)


@pytest.mark.parametrize("kind", ["text", "one length"])
def test_the_hash_that_deals_rows_into_buckets_is_the_same_by_every_way(kind, tmp_path):
    ids = POOLS[kind].to_frame("id:a").with_row_index(ROW).lazy()
    expected = list(map(hash_by_hand, POOLS[kind]))
    assert ids.select(hashing.stable_hash([pl.col("id:a")])).collect().to_series().to_list() == expected
    assert id_hashes.hash_ids(ids, None, ["id:a"], tmp_path).hashes.collect()[ID_HASH].to_list() == expected
    assert matching.match(ids, ids, 400, tmp_path, with_hash=True).columns.collect()[ID_HASH].to_list() == expected


JOINED = {"task": "regression", "id": "id", "models": {"m": {"prediction": "p", "dataset": "other"}}}


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(1)
    y = random.normal(size=3000)
    return pl.DataFrame({"id": [f"u{number}" for number in range(3000)], "y": y, "p": y + random.normal(size=3000)})


@pytest.mark.usefixtures("_budget")
def test_no_digit_depends_on_the_order_of_the_other_file(rows, monkeypatch):
    monkeypatch.setattr(id_hashes, "_IDS_AT_ONCE", 500)
    monkeypatch.setattr(piles, "PILE_BYTES", piles.PILE_BYTES * 6)
    rows = rows.head(1200)
    expected = evaluate(rows, **JOINED | {"models": {"m": "p"}}).metrics
    last_two_swapped = rows[[*range(1198), 1199, 1198]]
    for other in rows, last_two_swapped, rows.reverse():
        assert evaluate(rows.drop("p"), others={"other": other}, **JOINED).metrics == expected


def test_files_in_one_order_are_not_matched(rows, monkeypatch):
    monkeypatch.delattr(matching, "match")
    result = evaluate(rows.drop("p"), others={"other": rows}, **JOINED)
    assert value(result, "mae") == pytest.approx((rows["y"] - rows["p"]).abs().mean())


@pytest.mark.parametrize(("last", "message"), [("u7", r"'main'.*1 id is repeated: u7 .*row 3000"), (None, "is empty")])
def test_files_in_one_order_are_checked_all_the_same(rows, last, message):
    rows = rows.with_columns(id=pl.Series([*rows["id"][:-1], last]))
    with pytest.raises(DataError, match=message):
        evaluate(rows.drop("p"), others={"other": rows}, **JOINED)


@pytest.mark.usefixtures("_budget")
def test_ids_with_one_hash_are_not_taken_for_a_repeat(rows, monkeypatch):
    monkeypatch.setattr(id_hashes, "hash_rows", lambda ids: pl.zeros(len(ids[0]), pl.UInt64, eager=True))
    assert evaluate(rows.head(300), **JOINED | {"models": {"m": "p"}, "intervals": False}).rows == 300


@pytest.mark.parametrize("count", [254, 255, 256, 65_535, 65_536])
def test_as_many_rows_as_a_narrow_integer_can_count(count, tmp_path):
    own = pl.LazyFrame({"id:a": np.arange(count)}).with_row_index(ROW)
    found = matching.match(own, own.reverse().with_columns(p="id:a"), count, tmp_path)
    assert found.columns.collect()["p"].to_list() == list(range(count))
