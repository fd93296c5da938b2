"""Opens the datasets of an evaluation, and joins them into one table of the columns that it needs."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from evalflow.core.columns import ID_HASH
from evalflow.data import ids, joins
from evalflow.data.catalog import Catalog
from evalflow.data.inputs import Input, Opened, join_keys, open_alone
from evalflow.data.table import Answers
from evalflow.sources.dataset import Wanted
from evalflow.spec.sections import EvaluationSpec


def open_joined(spec: EvaluationSpec, inputs: Iterable[Input], row_key: list[Input], catalog: Catalog) -> Opened:
    """The evaluation's dataset, filtered, with the inputs from other datasets beside its own."""
    inputs = list(dict.fromkeys(inputs))
    target_dataset = spec.target.dataset if spec.target else None
    keys = join_keys(spec, inputs)

    def wanted_of(dataset: str | None, columns: Iterable[str]) -> list[Wanted]:
        return [*(each.wanted for each in inputs if each.dataset == dataset), *(Wanted(key, "text") for key in columns)]

    key_columns = [column for key in keys.values() for column in key]
    if spec.long:
        own = [*(each for each in inputs if not each.source), *(Input(column, "text") for column in key_columns)]
        main = open_long(spec, own, row_key, catalog, may_lack=spec.max_missing.prediction)
    else:
        main = open_alone(spec.dataset, wanted_of(None, [*spec.id, *key_columns]), catalog)
    main = ids.with_plain_ids(main, key_columns)
    table = main.kept
    lacks_check = bool(spec.id) and not spec.long  # widening has checked the ids of `long` data
    if lacks_check and spec.id not in keys.values():  # or else a join checks them on its way
        hashes, tally = _identified(main, spec.id, key_columns, catalog)
        ids.check_unique(main, spec.id, tally)
        table = table.beside(hashes)
        lacks_check = False
    for name, key in keys.items():
        other = ids.with_plain_ids(open_alone(name, wanted_of(name, key), catalog), key)
        carried = [each.wanted for each in inputs if each.dataset == name]
        checks_id = lacks_check and key == spec.id
        if not _are_shared(spec, [name], catalog):
            joined = joins.join(main, other, key, _new_names(name, carried), catalog.scratch, with_hash=checks_id)
        else:
            joined = _joined_once(main, name, key, carried, catalog, with_hash=checks_id)
        if checks_id:
            ids.check_unique(main, key, joined.own)
            lacks_check = False
        ids.check_unique(other, key, joined.other)
        ids.check_spelled_alike(main, other, key, joined.own.unmatched, joined.other.unmatched)
        if name != target_dataset:
            rows = max(joined.own.rows, joined.other.rows)
            ids.check_matched(main, other, key, joined.own.unmatched, rows, spec.max_missing.prediction, "prediction")
            ids.check_matched(other, main, key, joined.other.unmatched, rows, spec.max_missing.target, "target")
        elif key == spec.id:
            main = replace(main, unused_labels=joined.other.unmatched.ids)
        elif joined.own.repeated.ids:
            parts = (Input(column, "text").values.cast(pl.String) for column in key)
            main = replace(main, shared_key=pl.concat_str(parts, separator="\x1f").fill_null(""))
        table = table.beside(joined.columns)
    declared = [each.name for each in inputs if catalog.specs[each.source or spec.dataset].missing is not None]
    table = replace(table, declared=frozenset(declared), joined=frozenset(each.name for each in inputs if each.source))
    if _are_shared(spec, keys, catalog):
        # A column of another dataset depends on its key, and an id's spelling on whether it is one.
        joined_on = tuple((name, *key) for name, key in keys.items())
        known: dict[Hashable, Any] = catalog.shared.once([main.name, *keys], ("answers", main.name, joined_on), dict)
        table = table.knowing(Answers(known, frozenset(table.schema)))
    return replace(main, table=table)


def _are_shared(spec: EvaluationSpec, others: Collection[str], catalog: Catalog) -> bool:
    """Whether other evaluations have the very same rows of the evaluation's dataset, and of these."""
    return not spec.long and spec.dataset not in others and catalog.shared.are_held([spec.dataset, *others])


def _new_names(dataset: str, columns: Iterable[Wanted]) -> dict[str, str]:
    return {each.alias: Input(*each, dataset).name for each in columns}


def _identified(dataset: Opened, key: list[str], respelled: list[str], catalog: Catalog) -> joins.Identified:
    """`respelled` are the columns of plain ids."""

    def identify() -> joins.Identified:
        hashes, tally = joins.identify(dataset, key, catalog.scratch)
        if catalog.shared.are_held([dataset.name]):
            hashes = catalog.shared.stored([dataset.name], hashes, dataset.rows, catalog.scratch, is_cheap=False)
        return joins.Identified(hashes, tally)

    return catalog.shared.once([dataset.name], ("ids", tuple(key), frozenset(respelled) & set(key)), identify)


def _joined_once(
    main: Opened,
    name: str,
    key: list[str],
    carried: list[Wanted],
    catalog: Catalog,
    *,
    with_hash: bool,
) -> joins.Joined:
    """Of two shared datasets. The join carries the columns of all evaluations, and this one picks its own."""
    shared = catalog.shared

    def join() -> joins.Joined:
        other = ids.with_plain_ids(open_alone(name, shared.columns_held(name), catalog), key)
        joined = joins.join(main, other, key, _new_names(name, of_all), catalog.scratch, with_hash=with_hash)
        stored = shared.stored([main.name, name], joined.columns, main.rows, catalog.scratch, is_cheap=False)
        return joined._replace(columns=stored)

    only_keys = {Wanted(column, "text") for column in key}.difference(carried)
    of_all = [each for each in shared.columns_held(name) if each not in only_keys]
    joined = shared.once([main.name, name], ("join", main.name, tuple(key), tuple(of_all), with_hash), join)
    own = [*_new_names(name, carried).values(), *([ID_HASH] if with_hash else [])]
    return joined._replace(columns=joined.columns.select(*own))


def open_long(spec: EvaluationSpec, inputs: list[Input], key: list[Input], catalog: Catalog, may_lack: float) -> Opened:
    """The evaluation's `long` dataset with a row for each key. A model `may_lack` this share of them."""
    from evalflow.data import long

    assert spec.long
    dataset = open_alone(spec.dataset, [Wanted(spec.long, "text"), *(each.wanted for each in (*key, *inputs))], catalog)
    if spec.id:
        ids.check_present(dataset, spec.id)
    wanted_key = [each.wanted for each in key]
    wide = long.widen(dataset, spec.long, wanted_key, inputs, catalog.scratch)
    if sources := list(dict.fromkeys(each.dataset for each in inputs if each.dataset)):
        long.check_complete(wide, wanted_key, sources, may_lack)
    return wide
