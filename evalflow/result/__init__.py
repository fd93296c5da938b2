"""The result of a run: all that reports and history read."""

from evalflow.result.result import Result
from evalflow.result.stored import json_schema

__all__ = ["Result", "json_schema"]
