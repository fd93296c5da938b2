"""What a scheduled config said when it last loaded, for the day when it does not: when to run, and whom to tell."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from evalflow.config.loader import Loaded, Overrides, load_part
from evalflow.errors import EvalflowError
from evalflow.reports.files import write_atomically
from evalflow.spec.secret_places import names_in, values_in
from evalflow.spec.secrets import Secrets
from evalflow.spec.sections import Config, Notice, ScheduleSpec

_OWNER_ONLY = 0o600


class LastGood(BaseModel):
    folder: str  # the job's, within the output folder
    label: str
    name: str
    schedule: ScheduleSpec
    history: str | None  # None for the one in the job's folder
    history_key: str
    shown_vars: dict[str, str]
    # `notify` and `vars` as written, so that what comes from the environment is never stored. None if withheld.
    for_notices: dict[str, Any] | None

    def as_loaded(self, file: Path, variables: Mapping[str, str], default_history: Path) -> Loaded:
        """Enough of a config to record an error in the history, and to send notices of it."""
        notices: list[Notice] = []
        secrets = Secrets()
        with suppress(EvalflowError):  # as when a variable of the environment is gone too
            recalled = load_part(self.for_notices or {}, ["notify"], Overrides(vars=variables))
            notices = recalled.config.notify
            secrets = recalled.secrets
        return Loaded(
            config=Config(name=self.name, history=self.history or str(default_history), notify=notices),
            file=file,
            text="",
            shown_vars=self.shown_vars,
            written={},
            secrets=secrets,
            history_key=self.history_key,
        )


def part_for_notices(loaded: Loaded) -> dict[str, Any]:
    """`notify`, and of the variables only those that it needs: another may be a database's password."""
    if not loaded.config.notify:
        return {}
    notify = loaded.written["notify"]
    needed = names_in(" ".join(text or "" for _, text in values_in(notify)))
    declared = loaded.written.get("vars") or {}
    for name in reversed(declared):  # a variable uses only those above it
        if name in needed:
            needed |= names_in(str(declared[name]))
    return {"vars": {name: text for name, text in declared.items() if name in needed}, "notify": notify}


class Memory:
    """Where one job's LastGood is kept: in the output folder, but for a literal secret, since that folder is served."""

    def __init__(self, file: Path, variables: Mapping[str, str], output: Path) -> None:
        self._public = output / ".last-good" / f"{command_digest(file, variables)}.json"
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 (never raises)
        self._private = Path(state, "evalflow", f"{short_digest(self._public)}.json")

    def keep(self, good: LastGood, secrets: Secrets) -> None:
        values = [(path, text) for path, text in values_in(good.for_notices) if text]
        if any(secrets.masking_at(path)(text) != text for path, text in values):
            write_atomically(self._public, good.model_copy(update={"for_notices": None}).model_dump_json())
            write_atomically(self._private, json.dumps(good.for_notices), mode=_OWNER_ONLY)
        else:
            write_atomically(self._public, good.model_dump_json())
            with suppress(OSError):
                self._private.unlink()

    def recall(self) -> LastGood | None:
        try:
            good = LastGood.model_validate_json(self._public.read_bytes())
        except (OSError, ValueError):
            return None
        if good.for_notices is None:
            with suppress(OSError, ValueError):
                good.for_notices = json.loads(self._private.read_bytes())
        return good


def command_digest(file: Path, variables: Mapping[str, str]) -> str:
    """Of what the command line says of a job, which no edit of the config changes."""
    return short_digest(file.absolute(), sorted(variables.items()))


def short_digest(*identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, default=str).encode()).hexdigest()[:16]
