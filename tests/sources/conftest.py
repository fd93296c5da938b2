import polars as pl
import pytest

from evalflow.core.columns import KEPT
from evalflow.sources import open_dataset, reading
from evalflow.sources.dataset import Wanted
from evalflow.spec.sections import DatasetSpec


@pytest.fixture
def opened(tmp_path_factory):
    """Open a path, a list of paths, a frame or (given None) a database, for columns given as {name: kind}."""

    def open_source(source, kinds, **options):
        frame = source.lazy() if isinstance(source, pl.DataFrame) else None
        paths = [] if source is None or frame is not None else source if isinstance(source, list) else [source]
        spec = DatasetSpec(path=[str(path) for path in paths], **options)
        wanted = [Wanted(column, kind) for column, kind in kinds.items()]
        return open_dataset("scored", spec, wanted, scratch=tmp_path_factory.mktemp("scratch"), frame=frame)

    return open_source


@pytest.fixture
def read(opened):
    """The kept rows of a source, as {column: values}."""

    def read_source(source, kinds, **options):
        dataset = opened(source, kinds, **options)
        with reading("scored", DatasetSpec()):
            frame = dataset.frame.collect()
        assert frame.height == dataset.rows
        frame = frame.filter(KEPT) if KEPT in frame.columns else frame
        return {column: frame[Wanted(column, kind).alias].to_list() for column, kind in kinds.items()}

    return read_source


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
