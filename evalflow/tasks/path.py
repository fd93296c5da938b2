"""Task `path`: there is no target, and every number comes from the fit of a diagram."""

from evalflow.tasks.task import Task

TASK = Task()
