"""What a column's name says of its cells, where they could as well be quantities."""

import re

# Neither "Sales to date" nor "Price per SKU" is what its last word says.
_OF_SOMETHING = re.compile(r"\b(to|by|per|at|on|for)\b")
_DATE = re.compile(r"(.* )?date|date of .*|fecha( de .*)?|.*(datum|日期|日付)")
_CODE = re.compile(
    r"(.* )?(id|code|sku|ean|upc|gtin|isbn|barcode|phone|version)|section|chapter|clause|wbs"
    r"|.*(编号|编码|代码|单号|卡号|账号|证号|条码|版本号?|序号)"
)


def of_dates(name: str) -> bool:
    return _says(_DATE, name)


def of_codes(name: str) -> bool:
    return _says(_CODE, name)


def _says(pattern: re.Pattern[str], name: str) -> bool:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()
    return bool(pattern.fullmatch(words)) and not _OF_SOMETHING.search(words)
