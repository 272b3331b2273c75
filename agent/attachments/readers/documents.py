"""Reads PDF, Word and text into pages. A PDF keeps its own; the others are cut to size."""

import re
from pathlib import Path

from agent.attachments.content import Content, listed
from agent.attachments.encoding import read_utf8
from agent.attachments.formats import MAX_PAGES, check_count
from agent.attachments.records import Options, Unreadable

PAGE = 3000  # characters
# A page is read, not rendered, so it says what was typed. Only a bar in a cell stays escaped.
ESCAPE = re.compile(r"\\([!-/:-@\[-`{}~])")


def read_pdf(path: Path, options: Options) -> Content:
    import pypdf

    from agent.attachments.readers.pdf import page_text

    reader = pypdf.PdfReader(path)
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("It has a password. Save a copy without one.")
    check_count(len(reader.pages), MAX_PAGES, "pages")
    pages = [page_text(page) for page in reader.pages]
    if not any(pages):
        raise Unreadable("It has no text, so it is probably scanned. Run it through OCR first.")
    content = Content(pages=pages)
    if blank := [str(number) for number, page in enumerate(pages, 1) if not page]:
        numbers = listed(blank, len(blank), 10)
        content.notes.append(f"These pages have no text, and may be scanned: {numbers}.")
    return content


def read_word(path: Path, options: Options) -> Content:
    import html_to_markdown
    import mammoth  # type: ignore[import-untyped]

    with path.open("rb") as file:
        html = mammoth.convert_to_html(file, convert_image=lambda image: []).value
    # Without a mark, 10² would read as 102.
    style = html_to_markdown.ConversionOptions(sup_symbol="^", compact_tables=True)
    markdown = html_to_markdown.convert(html, style).content or ""
    return Content(pages=_paged(ESCAPE.sub(r"\1", markdown)))


def read_text(path: Path, options: Options) -> Content:
    content = Content()
    data = read_utf8(path, options.encoding, content)
    content.pages = _paged(re.sub(r"\r\n?", "\n", data.decode()))
    if options.separator or (path.suffix == ".txt" and _is_tabbed(content.pages)):
        from agent.attachments.readers.delimited import add_table

        add_table(content, data, options)
    return content


def _is_tabbed(pages: list[str]) -> bool:
    """Excel saves a sheet "as text" with tabs, in a .txt file."""
    lines = [line for page in pages[:1] for line in page.splitlines() if line]
    return len(lines) > 1 and all("\t" in line[1:] for line in lines)


def _paged(text: str) -> list[str]:
    """Cut at the best break in the second half of each page."""
    text, pages, start = text.strip(), [], 0
    while start < len(text):
        end = start + PAGE
        if end < len(text):
            for mark in ("\n\n", "\n", ". ", "。", " "):
                if (found := text.rfind(mark, start + PAGE // 2, end)) >= 0:
                    end = found + len(mark)
                    break
        pages.append(text[start:end].strip("\n"))
        start = end
    return pages
