"""Translates a dataset's `storage_options` for the three libraries that reach an object store.

obstore lists objects and fetches text, Polars scans Parquet and Arrow, and deltalake reads a table's log. Each
spells the settings of the connection in its own way.
"""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from evalflow.errors import ConfigError
from evalflow.spec.sections import DatasetSpec

_PROVIDER = re.compile(r"^(aws|azure|google)_")
_DURATION = re.compile(r"([0-9]{1,9} ?(ms|s|secs?|seconds?|m|mins?|minutes?|h|hours?) ?)+")
_SWITCHES = ("allow_http", "allow_invalid_certificates", "http1_only", "http2_only", "randomize_addresses")
_DURATIONS = ("timeout", "connect_timeout", "read_timeout", "pool_idle_timeout")
_TEXTS = ("proxy_url", "proxy_ca_certificate", "proxy_excludes", "user_agent", "pool_max_idle_per_host")
_ENDPOINTS = ("endpoint", "endpoint_url", "endpoint_url_s3", "storage_endpoint")
# People copy these from the job that writes a Delta table.
_FOR_WRITERS = ("s3_allow_unsafe_rename", "s3_locking_provider", "delta_dynamo_table_name")
_TRUE = ("true", "yes", "on", "1")
_FALSE = ("false", "no", "off", "0")

# Plain HTTP is used only if the endpoint that the user names asks for it. A large object may take long to arrive,
# but a store that sends nothing for 30 s is down.
_DEFAULT_CONNECTION = {"allow_http": "true", "timeout": "1h", "read_timeout": "30s"}
# The libraries' own defaults go on retrying for minutes.
_DEFAULT_RETRIES = {"max_retries": 3, "retry_timeout_ms": 30_000}


@dataclass(frozen=True)
class StorageOptions:
    store: dict[str, str]  # credentials, region, endpoint: whatever the provider defines
    connection: dict[str, str]
    max_retries: int
    retry_timeout_ms: int

    @classmethod
    def of(cls, spec: DatasetSpec) -> "StorageOptions":
        store: dict[str, str] = {}
        connection: dict[str, str] = {}
        retries = dict(_DEFAULT_RETRIES)
        for key, written in spec.storage_options.items():
            value = written.strip()  # a secret that was read from a file ends in a line break
            name = _PROVIDER.sub("", key.lower())
            if name in _SWITCHES:
                connection[name] = _switch(key, value)
            elif name in _DURATIONS:
                connection[name] = _duration(key, value)
            elif name in _TEXTS:
                connection[name] = value
            elif name in retries:
                retries[name] = _count(key, value)
            elif name in _ENDPOINTS and not re.fullmatch(r"https?://\S+", value):
                raise ConfigError(
                    f"`{key}` under `storage_options` must be a URL that starts with https:// or http://."
                )
            elif name not in _FOR_WRITERS:
                store[key.lower()] = value
        if "timeout" in connection:  # a longer wait that was asked for must not be cut short by our own
            connection.setdefault("read_timeout", connection["timeout"])
        return cls(store, _DEFAULT_CONNECTION | connection, **retries)

    def for_obstore(self) -> dict[str, Any]:
        retries = {"max_retries": self.max_retries, "retry_timeout": timedelta(milliseconds=self.retry_timeout_ms)}
        return {"config": self.store, "client_options": self.connection, "retry_config": retries}

    def for_polars(self) -> dict[str, Any]:
        retries = {"max_retries": self.max_retries, "retry_timeout_ms": self.retry_timeout_ms}
        return {**self.store, **self.connection, **retries}

    def for_deltalake(self) -> dict[str, str]:
        retries = {"max_retries": str(self.max_retries), "retry_timeout": f"{self.retry_timeout_ms}ms"}
        return self.store | self.connection | retries


def _switch(key: str, value: str) -> str:
    if value.lower() not in _TRUE + _FALSE:
        raise ConfigError(f"`{key}` under `storage_options` must be true or false.")
    return "true" if value.lower() in _TRUE else "false"


def _count(key: str, value: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", value):
        raise ConfigError(f"`{key}` under `storage_options` must be a whole number, such as 3.")
    return int(value)


def _duration(key: str, value: str) -> str:
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value):  # the libraries insist on a unit
        return f"{round(float(value) * 1000)}ms"
    if not _DURATION.fullmatch(value):
        raise ConfigError(f"`{key}` under `storage_options` must be a length of time, such as 30s or 5m.")
    return value
