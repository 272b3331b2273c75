"""Numbers as people write them, read exactly. Codes that only look like numbers stay text."""

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from agent.attachments import cells as bulk
from agent.attachments.cells import Cells, Mask, Typed
from agent.attachments.content import quoted

_CURRENCY = (
    "(?:US|HK|NT|NZ|AU|CA|[ACRS])?[$]|[€£¥￥₹₩₽₺₫₪฿₱₴元円원]|zł|Kč|kr[.]?|Ft|Rs[.]?|Rp|руб[.]?|"
    "USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|HKD|SGD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|KRW"
)
_UNIT = f"{_CURRENCY}|[%％]|万元|[个件台吨]|[km]?g|[kcm]m|ml|lbs?|oz|pcs|kWh|°[CF]"
_SPACE = " \u00a0\u202f\u2009"
_PARTS = (
    f"(?P<before>(?:[-−–－+({_SPACE}]|{_CURRENCY})*)"
    f"(?P<digits>[.,]?[0-9０-９](?:[0-9０-９.,．，'’{_SPACE}]*[0-9０-９])?(?:[eE][-+]?[0-9]+)?)"
    f"(?P<after>(?:[-){_SPACE}]|{_UNIT})*)"
)
SHAPE = re.sub(r"\?P<\w+>", "?:", _PARTS)
_PLAIN = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?"
_CODE = r"0\d.*|\d{16,}"  # a leading zero, or more digits than a spreadsheet or browser keeps
_PHONE = r"\+[\d ]{9,}"
_EITHER = r"[1-9]\d{0,2}[.,]\d{3}"
_POINT_CURRENCIES = {"US$", "£", "¥", "￥", "₹", "元", "円", "USD", "GBP", "CNY", "RMB", "JPY"}


def _written_with(mark: str, other: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{other} '’]\d{{3}})+|(?:[{other}]\d\d)+[{other}]\d{{3}})"
    fraction = rf"[{mark}]\d+(?:[eE][-+]?\d+)?"
    return rf"(?:\d+|{grouped})(?:{fraction}|[eE][-+]\d+)?|{fraction}"


_STYLES = {".": _written_with(".", ","), ",": _written_with(",", ".")}


def read_plain(cells: Cells) -> Typed | None:
    """The quick way, for a column as a program writes it."""
    if bulk.every(pc.ascii_is_decimal(bulk.sample(cells))) and _are_counts(cells):
        return Typed(cells.cast(pa.int64()))
    proves_point = bulk.some(bulk.matches(bulk.sample(cells), r".*\.(\d\d?|\d{4,})"))
    if proves_point and bulk.all_match(cells, _PLAIN):
        return Typed(_exactly(cells), shows=".")
    return None


def _are_counts(cells: Cells) -> bool:
    lengths = pc.binary_length(cells)
    return (
        bulk.every(pc.ascii_is_decimal(cells))
        and pc.max(lengths).as_py() < 16
        and not bulk.some(pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1)))
    )


def read(cells: Cells, stored: Mask | None) -> Typed | None:
    """Reads cells that all have the `SHAPE`. None says that they are codes."""
    parts = pc.extract_regex(cells, f"^{_PARTS}$")
    before, digits, after = (pc.struct_field(parts, index) for index in range(3))
    if bulk.lowest_byte(digits) < 0:
        digits = pc.utf8_normalize(digits, "NFKC")
    if bulk.some(bulk.matches(digits, _CODE)) or bulk.all_match(cells, _PHONE):
        return None
    around = pc.binary_join_element_wise(before, after, " ")
    signs = {text: _sign(text) for text in bulk.distinct_cells(around)}
    units = {re.sub(r"[-−–－+()\s]", "", text) for text in signs}
    if None in signs.values():
        return None
    if len(units - {""}) > 1 or ("" in units and units & {"%", "％", "万元"}):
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
        bare = pc.replace_substring_regex(typed, f"[^-+0-9eE{mark}]", "")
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
    for scale in (2, 4, 6, 9, 18):
        if scale == 18 and not bulk.some(bulk.matches(plain, r".*[1-9](\.?\d){17}.*")):
            break
        if (values := bulk.cast(plain, pa.decimal128(38, scale))) is not None:
            return values
    return plain.cast(pa.float64())
