"""Reading and searching the documents that the user attached."""

from pathlib import PurePath
from typing import Any

from agent.attachments import Attachment, attachments, shelf
from agent.attachments.search import Page, search
from agent.events import Observation
from agent.tools.tool import Context, ToolError, tool

MAX_HITS = 5


def _documents(context: Context) -> list[Attachment]:
    return [attachment for attachment in attachments(context.folder) if attachment.pages]


def _has_documents(context: Context) -> bool:
    return bool(context.conversation.attachments and _documents(context))


def _find(context: Context, name: str) -> Attachment:
    documents = _documents(context)
    found = [document for document in documents if document.name == name] or [
        document
        for document in documents
        if name.casefold() in (document.name.casefold(), PurePath(document.name).stem.casefold())
    ]
    if len(found) != 1:
        names = ", ".join(document.name for document in documents) or "none"
        raise ToolError(f"There is no document {name}. The documents are: {names}.")
    return found[0]


@tool(risk="safe", offered=_has_documents)
def read_document(context: Context, name: str, page: int = 1) -> Observation:
    """Read one page of an attached document."""
    document = _find(context, name)
    if not 1 <= page <= document.pages:
        raise ToolError(f"{document.name} has pages 1 to {document.pages}.")
    text = shelf.pages(context.folder, document.name)[page - 1]
    data = {"name": document.name, "page": page, "pages": document.pages, "text": text}
    return Observation(True, data, "" if text else "This page has no text. It may be scanned.")


@tool(risk="safe", offered=_has_documents)
def search_documents(context: Context, query: str) -> Observation:
    """Find passages in the attached documents by keywords."""
    pages = [
        Page(document.name, number, text)
        for document in _documents(context)
        for number, text in enumerate(shelf.pages(context.folder, document.name), 1)
    ]
    hits: list[dict[str, Any]] = [
        {"name": page.name, "page": page.number, "text": page.text}
        for page in search(pages, query, MAX_HITS)
    ]
    return Observation(True, hits, "" if hits else "No page has these words. Try others.")


DOCUMENT_TOOLS = [read_document, search_documents]
