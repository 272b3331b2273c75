"""Files that the user adds to a conversation, read once into tables or pages.

This process only keeps records (`shelf`). Parsing and SQL run in a `worker` process, which alone
imports the heavy libraries, so neither a file nor a query can take the app down.
"""

from agent.attachments.formats import MAX_BYTES, SUFFIXES
from agent.attachments.records import Attachment, Column, Excerpt, Options, Rows, Table
from agent.attachments.shelf import attach, attachments, copy, preview, reread

__all__ = [
    "MAX_BYTES",
    "SUFFIXES",
    "Attachment",
    "Column",
    "Excerpt",
    "Options",
    "Rows",
    "Table",
    "attach",
    "attachments",
    "copy",
    "preview",
    "reread",
]
