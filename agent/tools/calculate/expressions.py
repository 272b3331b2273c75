"""The calculator: reads arithmetic as people write it, and asks again where it could mean two
things. The text is parsed here and never run as code.
"""

import re
from decimal import Context
from fractions import Fraction
from typing import NamedTuple

from agent.events import Observation
from agent.tools.calculate.arithmetic import ANGULAR, CONSTANTS, FUNCTIONS, Arithmetic, rounded
from agent.tools.tool import ToolError, tool

MAX_LENGTH = 10_000
MAX_DEPTH = 100
WORKING_DIGITS = 300
EXACT_DIGITS = 40  # A decimal of up to this many digits is shown whole,
SHOWN_DIGITS = 15  # and any other is rounded to this many.

_PLAIN = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    {"×": "*", "·": "*", "⋅": "*", "∗": "*", "÷": "/", "−": "-", "–": "-", "π": " pi "}
    | {"[": "(", "]": ")", "$": "", "€": "", "£": "", "¥": "", "￥": ""}
)
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_SYNONYMS = {"**": "^", "x": "*", "of": "*", "deg": "°", "avg": "mean", "average": "mean"}
_GROUPED = r"(?<![\d.],)[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)"
_NUMBER = rf"(?:(?:{_GROUPED}|\d+)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
_TOKEN = re.compile(rf"{_NUMBER}|log(?:10|2)\b|[a-z]+|\*\*|//|!!|\S")
# % is the remainder when a value follows it, and otherwise per cent.
_REMAINDER = re.compile(r"%(?=[\d.(])|(?<=\s)%(?=\s*-?[\d.(])|%(?=\s*(?!of|x|mod)[a-z√])")
_DATE = re.compile(
    r"(?<![\d.])(?:(?:19|20)\d\d([-/])[01]\d\1[0-3]\d|[0-3]?\d/[0-3]?\d/(?:19|20)\d\d)(?![\d.])"
)
_LISTS = {"min", "max", "sum", "mean", "gcd", "lcm", "comb", "perm", "pow"}
_COMMAS = (
    "A comma here is ambiguous. Write decimals with a point (1.5), thousands with no comma, "
    "and a space after each comma between a function's values."
)


class _Value(NamedTuple):
    number: Fraction
    percent: bool = False  # written as a bare percentage


@tool(risk="safe")
def calculate(expression: str) -> Observation:
    """Work out a math expression exactly."""
    if len(expression) > MAX_LENGTH:
        raise ToolError(f"The limit is {MAX_LENGTH:,} characters. Work it out in parts.")
    if date := _DATE.search(expression):
        raise ToolError(
            f"{date[0]} looks like a date, and this works only with numbers. "
            "If it is arithmetic, put spaces around its signs."
        )
    tokens = _tokens(expression)
    try:
        value, exact, notes = _evaluate(tokens)
    except ZeroDivisionError:
        raise ToolError("That divides by zero, so it has no value.") from None
    text, digits = _written(value, exact)
    if digits:
        notes.insert(0, f"Rounded to {digits} significant digits.")
    return Observation(True, text, " ".join(notes))


def _tokens(expression: str) -> list[str]:
    # Not NFKC, which would turn 2² into 22 and 1½ into 11/2.
    text = expression.translate(_PLAIN).lower().replace("math.", "")
    text = re.sub("⁻?[⁰¹²³⁴-⁹]+", lambda match: f"^({match[0].translate(_RAISED)})", text)
    text = _REMAINDER.sub(" mod ", text.rstrip("=? \t\r\n\u3000").lstrip("= "))
    return [_SYNONYMS.get(token, token) for token in _TOKEN.findall(text)]


def _evaluate(tokens: list[str]) -> tuple[Fraction, bool, list[str]]:
    """Anything approximate is worked out at two precisions: what differs is noise."""
    reader = _Reader(tokens, Arithmetic(WORKING_DIGITS))
    value = reader.read()
    notes = sorted(reader.notes)
    if not reader.arithmetic.approximated:
        return value, True, notes
    # With `span` more digits, the tiny part of 1 + 10^-700 still counts.
    rough, fine = (
        _Reader(tokens, Arithmetic(reader.arithmetic.span + digits)).read()
        for digits in (WORKING_DIGITS, 2 * WORKING_DIGITS)
    )
    if abs(fine - rough) <= abs(fine) / 10**EXACT_DIGITS:
        return fine, fine == rough, notes
    if abs(fine) < Fraction(1, 10 ** (WORKING_DIGITS // 2)):  # as for sin(pi)
        return Fraction(0), True, notes
    raise ToolError("That is undefined, or too sensitive to work out. Check the expression.")


def _written(value: Fraction, exact: bool) -> tuple[str, int]:
    """The value as text, and the digits that it was rounded to, if it was."""
    if exact and value.denominator == 1:
        return f"{rounded(value, value.numerator.bit_length() + 1):f}", 0
    decimal, digits = rounded(value, EXACT_DIGITS), 0
    if not exact or Fraction(decimal) != value:
        to_the_cent = decimal.adjusted() + 3
        digits = to_the_cent if SHOWN_DIGITS < to_the_cent <= EXACT_DIGITS else SHOWN_DIGITS
        decimal = rounded(value, digits)
    style = "f" if -SHOWN_DIGITS <= decimal.adjusted() < (digits or EXACT_DIGITS) else "e"
    return format(decimal.normalize(Context(prec=EXACT_DIGITS)), style), digits


class _Reader:
    """A recursive descent that works out each part as it reads it, loosest operator first."""

    def __init__(self, tokens: list[str], arithmetic: Arithmetic) -> None:
        self.arithmetic = arithmetic
        self.notes: set[str] = set()
        self._ahead = ["", *reversed(tokens)]
        self._depth = 0
        self._commas_separate = False
        self._has_degrees = not {"°", "radians", "degrees", "pi"}.isdisjoint(tokens)

    def read(self) -> Fraction:
        value = self._sum().number
        if self._next:
            raise self._unexpected()
        return value

    @property
    def _next(self) -> str:
        return self._ahead[-1]

    def _take(self, *tokens: str) -> str:
        return self._ahead.pop() if self._next in tokens else ""

    def _sum(self) -> _Value:
        left = self._product()
        while symbol := self._take("+", "-"):
            right = self._product()
            # With 1, as in (1 + 5%), both readings agree.
            if left.percent != right.percent and (right if left.percent else left).number != 1:
                raise ToolError(
                    "Adding a percentage is ambiguous. Write 80 * (1 + 15%) or 80 + 0.15."
                )
            number = self.arithmetic.operate(symbol, left.number, right.number)
            left = _Value(number, left.percent and right.percent)
        return left

    def _product(self) -> _Value:
        left, symbol = self._signed(), "*"
        while True:
            if self._next in ("(", "√", *CONSTANTS) or self._next in FUNCTIONS:  # as in 2pi
                if symbol != "*":
                    raise ToolError("A form like 6/2(1+2) is ambiguous. Add * and brackets.")
            elif not (symbol := self._take("*", "/", "//", "mod")):
                return left
            left = _Value(self.arithmetic.operate(symbol, left.number, self._signed().number))

    def _signed(self) -> _Value:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ToolError(f"The limit is {MAX_DEPTH} levels of nesting. Work it out in parts.")
        if sign := self._take("+", "-"):
            value = self._signed()
            value = _Value(-value.number, value.percent) if sign == "-" else value
        elif self._take("√"):
            value = _Value(self.arithmetic.call("sqrt", self._signed().number))
        else:
            value = self._suffixed()
            if self._take("^"):
                value = _Value(self.arithmetic.power(value.number, self._signed().number))
        self._depth -= 1
        return value

    def _suffixed(self) -> _Value:
        value = self._atom()
        while suffix := self._take("!", "°", "%"):
            if suffix == "%":
                value = _Value(self.arithmetic.operate("/", value.number, Fraction(100)), True)
            else:
                name = "factorial" if suffix == "!" else "radians"
                value = _Value(self.arithmetic.call(name, value.number))
        return value

    def _atom(self) -> _Value:
        if self._take("("):
            value = self._sum()
            self._expect(")")
            return value
        if name := self._take(*CONSTANTS):
            return _Value(self.arithmetic.approximate(name))
        if name := self._take(*FUNCTIONS):
            return _Value(self._call(name))
        if not re.fullmatch(_NUMBER, self._next):
            raise self._unexpected()
        if "," in self._next and self._commas_separate:
            raise ToolError(_COMMAS)
        return _Value(self.arithmetic.number(self._ahead.pop().replace(",", "")))

    def _call(self, name: str) -> Fraction:
        self._expect("(")
        if name in _LISTS and self._ahead[-2:-1] == [")"] and ",0" not in self._next:
            # A list of one makes no sense, so max(100,200) has two values.
            self._ahead[-1:] = reversed(re.split("(,)", self._next))
        outer = self._commas_separate
        self._commas_separate = name in _LISTS or name in ("round", "log")
        values = [self._sum().number]
        while self._take(","):
            values.append(self._sum().number)
        self._commas_separate = outer
        self._expect(")")
        if name == "log" and len(values) == 1:
            self.notes.add("log is base 10; ln is base e.")
        if name in ANGULAR and not self._has_degrees:
            self.notes.add("Angles are in radians; for degrees write sin(30°) or degrees(asin(1)).")
        return self.arithmetic.call(name, *values)

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise self._unexpected(f"{token!r}")

    def _unexpected(self, wanted: str = "") -> ToolError:
        if self._next == ",":
            return ToolError(_COMMAS)
        found = f"{self._next[:30]!r} is not understood here" if self._next else "It ends too soon"
        missing = f"; {wanted} may be missing" if wanted else ""
        return ToolError(
            f"{found}{missing}. Use only numbers, + - * / ^ ( ) and functions such as sqrt(2)."
        )
