"""The record on disk. It knows the engine's events and store protocol, and nothing of its work."""

from storage.store import Store

__all__ = ["Store"]
