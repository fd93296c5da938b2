"""One module for each kind of task, named after it, with its `TASK`."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalflow.tasks.task import Task


def task_named(name: str) -> "Task":
    task: Task = importlib.import_module(f"{__name__}.{name}").TASK
    return task
