"""A block of code, coloured here and not in the browser, so that it is there with its page.

Streamlit's own block arrives late, which would leave an Approve button below an empty box.
"""

from functools import cache, lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token

from ui.markup import icon, safe

LONGEST_COLOURED = 20_000  # characters
# The model names the language, and some of the rarer lexers can take minutes over a line.
_LANGUAGES = """bash c cpp csharp css diff go html ini java javascript js json kotlin php powershell
py python r ruby rust sh shell sql swift toml ts typescript xml yaml yml"""
LANGUAGES = frozenset(_LANGUAGES.split())
STYLES = {
    Token.Comment: "comment",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.Name.Tag: "keyword",
    Token.Name.Builtin: "function",
    Token.Name.Function: "function",
    Token.String: "string",
    Token.Number: "number",
    Token.Generic.Inserted: "added",
    Token.Generic.Deleted: "removed",
    Token.Generic.Subheading: "comment",
}
_COPY = f'<button class="sg-copy" aria-label="Copy" title="Copy">{icon("content_copy")}</button>'


def block(code: str, language: str = "text", style: str = "") -> str:
    code, language = code.removesuffix("\n"), language.lower()
    coloured = language in LANGUAGES and len(code) <= LONGEST_COLOURED
    html = _coloured(code, language) if coloured else safe(code)
    return f'<div class="sg-code {style}"><pre><code>{html}</code></pre>{_COPY}</div>'


@lru_cache(256)
def _coloured(code: str, language: str) -> str:
    """Plain if the lexer drops or changes a character: a card must show what would run."""
    pieces = [piece[1:] for piece in _lexer(language).get_tokens_unprocessed(code + "\n")]
    if "".join(words for _, words in pieces) != code + "\n":
        return safe(code)
    pieces[-1] = pieces[-1][0], pieces[-1][1][:-1]
    return "".join(
        f'<span class="sg-{style}">{safe(words)}</span>' if (style := _style(kind)) else safe(words)
        for kind, words in pieces
    )


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language)


@cache
def _style(kind: tuple[str, ...]) -> str:
    styles = (style for family, style in STYLES.items() if kind[: len(family)] == family)
    return next(styles, "")
