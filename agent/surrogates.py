"""Halves of UTF-16 pairs, which a stream can split and neither JSON nor a database can hold."""


def mended(text: str, errors: str = "replace") -> str:
    """With each pair made one character. `errors` says what becomes of a half that is left."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", errors)
