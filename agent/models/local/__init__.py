"""The built-in model: find its weights, fetch them once, and serve them on loopback.

Importing this package is cheap. llama.cpp is loaded only in the child process.
"""

from agent.models.local.progress import Progress, format_size, print_progress
from agent.models.local.server import Server, serve, stop_all
from agent.models.local.source import DEFAULT
from agent.models.local.weights import Needs, describe, prepare

__all__ = [
    "DEFAULT",
    "Needs",
    "Progress",
    "Server",
    "describe",
    "format_size",
    "prepare",
    "print_progress",
    "serve",
    "stop_all",
]
