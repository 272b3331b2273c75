"""Numbers as people write them, read exactly. Codes that only look like numbers stay text."""

import re
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]

from agent.attachments.content import quoted
from agent.attachments.tables import cells as bulk
from agent.attachments.tables.cells import Cells, Mask, Typed

_CURRENCY = (
    "(?:US|HK|NT|NZ|AU|CA|[ACRS])?[$]|[€£¥￥₹₩₽₺₫₪฿₱₴元円원]|zł|Kč|kr[.]?|Fr[.]|Ft|Rs[.]?|Rp|руб[.]?|"
    "USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|HKD|SGD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|KRW"
)
_SCALE = "[%％]|[万亿]元?"  # A number without it is of another size.
_UNIT = f"{_CURRENCY}|{_SCALE}|[个件台吨]|[km]?g|[kcm]m|ml|lbs?|oz|pcs|kWh|°[CF]"
_SPACE = " \u00a0\u202f\u2009"
_PARTS = (
    f"(?P<before>(?:[-−–－+({_SPACE}]|{_CURRENCY})*)"
    f"(?P<digits>[.,]?[0-9０-９](?:[0-9０-９.,．，'’{_SPACE}]*[0-9０-９])?(?:[eE][-+]?[0-9]+)?)"
    "(?:[.,][-–—]{1,2})?"  # 12,- has no cents.
    f"(?P<after>(?:[-){_SPACE}]|{_UNIT})*)"
)
SHAPE = re.sub(r"\?P<\w+>", "?:", _PARTS)
_PLAIN = r"-?\d+(?:\.\d+)?"
_CODE = r"0\d.*|\d{16,}"  # a leading zero, or more digits than a spreadsheet or browser keeps
_TOO_LONG = r".*\d{20}.*"  # Arrow would let such a decimal overflow without a word.
_GROUPING = "., '’"
_PHONE = r"\+[\d ]{9,}"
_EITHER = r"[1-9]\d{0,2}[.,]\d{3}"
_POINT_CURRENCIES = {"US$", "£", "¥", "￥", "₹", "元", "円", "USD", "GBP", "CNY", "RMB", "JPY"}


def _written_with(mark: str, other: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{other} '’]\d{{3}})+|(?:[{other}]\d\d)+[{other}]\d{{3}})"
    fraction = rf"[{mark}]\d+(?:[eE][-+]?\d+)?"
    return rf"(?:\d+|{grouped})(?:{fraction}|[eE][-+]\d+)?|{fraction}"


_STYLES = {".": _written_with(".", ","), ",": _written_with(",", ".")}


def read_plain(cells: Cells) -> Typed | None:
    """The quick way, for a column as a program writes it. It runs no pattern over all cells."""
    start = bulk.sample(cells)
    if not bulk.all_match(start, _PLAIN):
        return None
    lowest, highest = bulk.byte_range(cells)
    lengths = pc.binary_length(cells)
    if lowest < ord("-") or highest > ord("9") or pc.max(lengths).as_py() > 15:
        return None
    zeros = cells.filter(pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1)))
    if not bulk.every(pc.starts_with(zeros, "0.")):
        return None
    if (whole := bulk.cast(cells, pa.int64())) is not None:
        return Typed(whole)
    proves_point = bulk.some(bulk.matches(start, r".*\.(\d\d?|\d{4,})"))
    with suppress(pa.ArrowInvalid):
        return Typed(_exactly(cells), shows=".") if proves_point else None
    return None


def read_code(cells: Cells) -> Typed | None:
    """For a column of codes: as numbers, the versions 3.1 and 3.10 would be one."""
    if not bulk.some(pc.match_substring(cells, ".")):
        return None
    if len(cut := cells.filter(bulk.matches(cells, r"\d\.\d+E\+\d\d"))):
        lost = f"has codes that a spreadsheet has rounded, such as {quoted(cut[0].as_py())}."
        return Typed(cells, doubt=f"{lost} Attach the file as it was before it was saved there.")
    return Typed(cells) if bulk.some(bulk.matches(cells, r"\d+\.0*[1-9]\d*")) else None


def read(cells: Cells, stored: Mask | None) -> Typed | None:
    """Reads cells that all have the `SHAPE`. None says that they are codes."""
    digits, around = _split(cells)
    if bulk.byte_range(digits)[0] < 0:
        digits = pc.utf8_normalize(digits, "NFKC")
    if bulk.some(bulk.matches(digits, _CODE)) or bulk.all_match(cells, _PHONE):
        return None
    signs = {text: _sign(text) for text in bulk.distinct_cells(around)}
    units = {re.sub(r"[-−–－+()\s]", "", text) for text in signs}
    if None in signs.values():
        return None
    if len(units - {""}) > 1 or ("" in units and re.fullmatch(_SCALE, max(units))):
        names = ", ".join(sorted(unit or "none" for unit in units))
        return Typed(cells, doubt=f"mixes units ({names}), so it is text. Use one unit in it.")
    unit = max(units)
    notes = [f"is in {unit}; the numbers are as written, without it."] if unit else []
    if any("(" in text for text in signs):
        notes.append("has numbers in brackets, which were read as negative.")
    sign = bulk.translate(around, signs, pa.string())
    typed = digits if stored is None else pc.if_else(stored, None, digits)
    marks = [mark for mark, style in _STYLES.items() if bulk.all_match(typed, style)]

    def reading(mark: str) -> Typed:
        bare = typed
        for thousands in _GROUPING.replace(mark, ""):
            bare = pc.replace_substring(bare, thousands, "")
        plain = pc.coalesce(pc.replace_substring(bare, ",", "."), digits)
        return Typed(_number(pc.binary_join_element_wise(sign, plain, "")), tuple(notes))

    if not marks:
        return _mixed(cells, typed)
    if len(marks) == 1:
        return replace(reading(marks[0]), shows=marks[0])
    unclear = cells.filter(bulk.matches(typed, _EITHER))
    if not len(unclear) or unit in _POINT_CURRENCIES:
        return reading(".")
    if unit == "$" and "," in unclear[0].as_py():  # $1.234 is a price of fuel, or Chilean.
        return reading(".")
    doubt = (
        f"is text, because the mark in {quoted(unclear[0].as_py())} may stand for decimals or for "
        "thousands. Choose the decimal mark to read it as numbers."
    )
    return Typed(cells, doubt=doubt, either={mark: reading(mark) for mark in marks})


def _split(cells: Cells) -> tuple[Cells, Cells]:
    """The digits, and what stands around them."""
    if bulk.all_match(cells, r"-?[\d.,]+"):
        return pc.ascii_ltrim(cells, "-"), pc.if_else(pc.starts_with(cells, "-"), "-", "")
    before, digits, after = bulk.parts(cells, _PARTS)
    return digits, pc.binary_join_element_wise(before, after, " ")


def _sign(around: str) -> str | None:
    minuses = len(re.findall("[-−–－(]", around))
    return "-" * minuses if minuses < 2 and around.count("(") == around.count(")") else None


def _mixed(cells: Cells, digits: Cells) -> Typed | None:
    point, comma = (bulk.matches(digits, style) for style in _STYLES.values())
    if (pc.mean(pc.or_(point, comma)).as_py() or 0) <= 0.5:
        return None
    misfits = dict.fromkeys(quoted(cells.filter(pc.invert(f))[0].as_py()) for f in (point, comma))
    examples = " and ".join(misfits)
    return Typed(cells, doubt=f"is text, because no one decimal mark fits {examples}. Retype it.")


def _number(plain: Cells) -> pa.ChunkedArray:
    if bulk.some(bulk.matches(plain, r".*[eE][-+]?0*[1-9]\d+")):
        return plain.cast(pa.float64())
    whole = bulk.cast(plain, pa.int64())
    return _exactly(plain) if whole is None else whole


def _exactly(plain: Cells) -> pa.ChunkedArray:
    """Decimals, so that money adds up. Long fractions are floats, if a float holds their digits."""
    if pc.max(pc.binary_length(plain)).as_py() > 20 and bulk.some(bulk.matches(plain, _TOO_LONG)):
        return plain.cast(pa.float64())
    for scale in (2, 4, 6, 9, 18):
        if scale == 18 and not bulk.some(bulk.matches(plain, r".*[1-9](\.?\d){17}.*")):
            break
        if (values := bulk.cast(plain, pa.decimal128(38, scale))) is not None:
            return values
    return plain.cast(pa.float64())
