"""A conversation's files: the `workspace` that keeps them, and the `tools` that reach them."""

from agent.tools.files.tools import list_files, read_file, visible, write_file

__all__ = ["list_files", "read_file", "visible", "write_file"]
