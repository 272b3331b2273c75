"""The record on disk. It knows the engine's events and store protocol, and nothing of its work."""

from storage.access import Forbidden
from storage.filters import DECISIONS, Filter
from storage.overview import Overview
from storage.queries import Hit
from storage.store import Store

__all__ = ["DECISIONS", "Filter", "Forbidden", "Hit", "Overview", "Store"]
