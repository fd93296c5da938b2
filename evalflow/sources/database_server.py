"""Runs a query on a database server, through SQLAlchemy."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from evalflow.core.connecting import connect_within
from evalflow.errors import DataError, EvalflowError, import_extra
from evalflow.sources.failures import cause, source_of
from evalflow.spec import sql
from evalflow.spec.sections import DatasetSpec

# Long enough for a sleeping serverless database to wake. Left alone, drivers wait for minutes or for ever.
CONNECT_SECONDS = 20

# What to install, by the name of a dialect or of a driver's module.
_PACKAGES = {
    "awsathena": "PyAthena",
    "bigquery": "sqlalchemy-bigquery",
    "clickhouse": "clickhouse-sqlalchemy",
    "clickhousedb": "clickhouse-connect",
    "cockroachdb": "sqlalchemy-cockroachdb",
    "databricks": "databricks-sqlalchemy",
    "duckdb": "duckdb-engine",
    "hive": "PyHive",
    "redshift": "sqlalchemy-redshift",
    "snowflake": "snowflake-sqlalchemy",
    "trino": "trino",
    "MySQLdb": "mysqlclient",
    "mysql": "mysql-connector-python",
    "oracledb": "oracledb",
    "pg8000": "pg8000",
    "psycopg": "psycopg[binary]",
    "psycopg2": "psycopg2-binary",
    "pymssql": "pymssql",
    "pymysql": "PyMySQL",
    "pyodbc": "pyodbc",
}
_AT_AFTER_PASSWORD = re.compile(r"://[^:]*:[^@]*@.*@", re.DOTALL)
_OPTION = re.compile(r"[?&]\w+=[^&/]*(?=&|$)")
_HOW_TO_WRITE = "Write it as postgresql://user:password@host/name or sqlite:///file.db."


@contextmanager
def execute(spec: DatasetSpec) -> Iterator[tuple[list[str], Callable[[int], Sequence[Any]]]]:
    sqlalchemy = import_extra("sqlalchemy", extra="sql", purpose="Querying a database server")
    engine = _engine(sqlalchemy, spec)
    sql.check_placeholders(spec.query or "", spec.parameters, engine.dialect.name)
    statement = sqlalchemy.text(_colons_escaped(spec.query or "", spec.parameters, engine.dialect.name))
    try:
        with _connect(engine, spec) as connection:
            streaming = connection.execution_options(stream_results=True)
            with streaming.execute(statement, spec.parameters) as result:
                yield list(result.keys()), result.fetchmany
    except (sqlalchemy.exc.SQLAlchemyError, ValueError) as error:
        reason = cause(getattr(error, "orig", None) or error, spec)
        raise DataError(f"{source_of(spec)} cannot be queried: {reason}. Check `database` and `query`.") from None


def _engine(sqlalchemy: ModuleType, spec: DatasetSpec) -> Any:
    """No message of the URL's parser is passed on: each repeats a part of the URL, which may be the password."""
    try:
        url = sqlalchemy.make_url(spec.database)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise DataError(f"`database` is not the URI of a database. {_HOW_TO_WRITE}") from None
    if url.password is not None and _AT_AFTER_PASSWORD.search(_OPTION.sub("", spec.database or "")):
        # The parser has cut the password at its first @, and the rest would be sent out as the name of a host.
        raise DataError("`database` has more than one @. Write an @ in the password or in the database's name as %40.")
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    try:
        return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    except sqlalchemy.exc.NoSuchModuleError:
        remedy = _installing(url.get_backend_name(), "the package of its SQLAlchemy dialect")
        if url.get_backend_name() in sqlalchemy.dialects.__all__:
            remedy = "check the driver's name, after the +"
        raise DataError(
            f"`database` starts with {url.drivername}://, which SQLAlchemy does not know: {remedy}."
        ) from None
    except ImportError as error:
        module = (error.name or url.get_driver_name()).partition(".")[0]
        raise EvalflowError(
            f"{source_of(spec)} needs a driver: {_installing(module, f'the package for {module!r}')}."
        ) from None
    except (sqlalchemy.exc.SQLAlchemyError, ValueError, TypeError):
        raise DataError(f"`database` has a part or an option that its driver does not take. {_HOW_TO_WRITE}") from None


def _installing(name: str, otherwise: str) -> str:
    return (
        f'run `pip install "{_PACKAGES[name]}"`' if name in _PACKAGES else f"check the spelling, or install {otherwise}"
    )


def _connect(engine: Any, spec: DatasetSpec) -> Any:
    """The drivers have no timeout in common, so the waiting is done here, unless the URI sets a timeout itself."""
    if any("timeout" in option.lower() for option in engine.url.query):
        return engine.connect()
    try:
        return connect_within(CONNECT_SECONDS, engine.connect)
    except TimeoutError:
        raise DataError(
            f"{source_of(spec)} did not answer within {CONNECT_SECONDS} seconds. Check the host and the port. "
            "To wait longer, add the driver's own timeout to the URI, such as ?connect_timeout=120."
        ) from None


def _colons_escaped(query: str, parameters: Collection[str], dialect: str) -> str:
    """SQLAlchemy takes any `:word` for a placeholder, even in quotes or in a comment, and misreads `:day::date`."""

    def escaped(token: re.Match[str]) -> str:
        if token["placeholder"] in parameters:
            return token[0] + (" " if query.startswith(":", token.end()) else "")
        return re.sub(r"(?<!\\):", r"\\:", token[0])

    return sql.tokens(dialect).sub(escaped, query)
