"""Measuring an agent: tasks from a file, each run for real, scored, and kept as a result."""

from agent.evals.results import Report, Result, reports
from agent.evals.runner import attempt, evaluate, open_report
from agent.evals.saved import SavedTasks
from agent.evals.scoring import faults
from agent.evals.tasks import Task, read_tasks

__all__ = [
    "Report",
    "Result",
    "SavedTasks",
    "Task",
    "attempt",
    "evaluate",
    "faults",
    "open_report",
    "read_tasks",
    "reports",
]
