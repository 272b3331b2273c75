"""The calculator's numbers: exact fractions, approximated only where no fraction will do.

Every operation checks how large its result would be before it works it out.
"""

import math
import operator
import time
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

from agent.tools.tool import ToolError

MAX_DIGITS = 10_000
MAX_BITS = math.ceil(MAX_DIGITS * math.log2(10))
MAX_SECONDS = 5.0
MAX_FACTORIAL = 3248  # the last with no more than MAX_DIGITS digits

OPERATORS: dict[str, Callable[[Fraction, Fraction], Fraction | int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "mod": operator.mod,
}


class OutOfRange(ToolError):
    def __init__(self) -> None:
        super().__init__(f"That needs more than {MAX_DIGITS:,} digits. Use smaller numbers.")


def rounded(value: Fraction, digits: int) -> Decimal:
    context = Context(prec=digits, rounding="ROUND_HALF_UP")
    return context.divide(value.numerator, value.denominator)


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _whole(value: Fraction) -> int:
    if value.denominator != 1:
        raise ValueError
    return value.numerator


def _factorial(value: Fraction) -> int:
    if value > MAX_FACTORIAL:
        raise OutOfRange
    return math.factorial(_whole(value))


def _choices(count: Callable[[int, int], int], n: Fraction, k: Fraction) -> int:
    # Such a count is at least (n / k) ** k, and at least 2 ** k.
    if 0 < k <= n and k * max(1, _bits(n) - _bits(k) - 1) > MAX_BITS:
        raise OutOfRange
    return count(_whole(n), _whole(k))


def _lcm(*values: Fraction) -> int:
    if sum(map(_bits, values)) > 10 * MAX_BITS:
        raise OutOfRange
    return math.lcm(*map(_whole, values))


def _round(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Halves go away from zero, as at school and in spreadsheets."""
    if abs(places) > MAX_DIGITS:
        raise OutOfRange
    unit = Fraction(10) ** -_whole(places)
    size = math.floor(abs(value) / unit + Fraction(1, 2)) * unit
    return size if value >= 0 else -size


EXACT: dict[str, Callable[..., Fraction | int]] = {
    "abs": abs,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "round": _round,
    "factorial": _factorial,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "gcd": lambda *values: math.gcd(*map(_whole, values)),
    "lcm": _lcm,
    "comb": lambda n, k: _choices(math.comb, n, min(k, n - k) if k <= n else k),
    "perm": lambda n, k: _choices(math.perm, n, k),
}
# These go by mpmath's names.
CONSTANTS = ("pi", "e")
ANGULAR = ("sin", "cos", "tan", "asin", "acos", "atan")
GROWING = ("exp", "sinh", "cosh")
APPROXIMATE = (*ANGULAR, *GROWING, "tanh", "sqrt", "ln", "radians", "degrees")
LOGARITHMS = {"log": 10, "log10": 10, "log2": 2}
FUNCTIONS = {*EXACT, *APPROXIMATE, *LOGARITHMS, "pow", "cbrt", "sum", "mean"}


class Arithmetic:
    """Works to `digits` significant digits wherever it cannot be exact."""

    def __init__(self, digits: int) -> None:
        self.digits = digits
        self.approximated = False
        self.span = 0  # the furthest that a value has been from 1, in powers of ten
        self._deadline = time.monotonic() + MAX_SECONDS

    def number(self, text: str) -> Fraction:
        exponent = text.partition("e")[2]
        if exponent and abs(Decimal(exponent)) > MAX_DIGITS:
            raise OutOfRange
        return self._settle(Fraction(Decimal(text)))

    def operate(self, symbol: str, left: Fraction, right: Fraction) -> Fraction:
        return self._settle(Fraction(OPERATORS[symbol](left, right)))

    def power(self, base: Fraction, exponent: Fraction) -> Fraction:
        if base < 0 and exponent.denominator % 2:  # An odd root of a negative number is real.
            return self.power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
        if base == 0 and exponent:
            return Fraction(0) ** (1 if exponent > 0 else -1)
        if exponent.denominator == 1 and abs(exponent) * (_bits(base) - 1) <= MAX_BITS:
            return self._settle(base**exponent.numerator)
        return self.call("exp", self.call("ln", base) * exponent)

    def call(self, name: str, *values: Fraction) -> Fraction:
        try:
            return self._call(name, *values)
        except TypeError:
            raise ToolError(f"{name} does not take {len(values)} values.") from None
        except ValueError:
            raise ToolError(f"{name} is not defined for that. Check its values.") from None

    def _call(self, name: str, *values: Fraction) -> Fraction:
        match name, values:
            case _ if name in EXACT:
                return self._settle(Fraction(EXACT[name](*values)))
            case "sum" | "mean", _:
                total = Fraction(0)
                for value in values:
                    total = self.operate("+", total, value)
                return total / len(values) if name == "mean" else total
            case "pow", (base, exponent):
                return self.power(base, exponent)
            case "cbrt", (value,):
                return self.power(value, Fraction(1, 3))
            case "log", (value, base):
                return self.operate("/", self.call("ln", value), self.call("ln", base))
            case _, (value,) if name in LOGARITHMS:
                return self.approximate("log", value, Fraction(LOGARITHMS[name]))
            case _, (value,) if name in APPROXIMATE:
                if name in GROWING and abs(value) > MAX_BITS:
                    raise OutOfRange
                return self.approximate(name, value)
        raise TypeError

    def approximate(self, name: str, *values: Fraction) -> Fraction:
        self.approximated = True
        mp = self._mpmath
        result = getattr(mp, name)(*(mp.mpf(v.numerator) / v.denominator for v in values))
        if not isinstance(result, mp.mpf) or not mp.isfinite(result):
            raise ToolError("That has no value among the real numbers. Check the expression.")
        return self._settle(Fraction(Decimal(mp.nstr(result, self.digits))))

    @cached_property
    def _mpmath(self) -> Any:
        """A context of our own, since the shared one has a single precision for all threads."""
        import mpmath  # type: ignore[import-untyped]

        context = mpmath.MPContext()
        context.dps = self.digits + 10
        return context

    def _settle(self, value: Fraction) -> Fraction:
        """Keeps a value within bounds, and free of the noise that approximation leaves."""
        if value and not _SMALLEST <= abs(value) < _LARGEST:
            raise OutOfRange
        if time.monotonic() > self._deadline:
            raise ToolError("That takes too long. Work it out in parts.")
        scale = value.numerator.bit_length() - value.denominator.bit_length()
        self.span = max(self.span, int(abs(scale) * math.log10(2)))
        if _bits(value) > MAX_BITS:
            self.approximated = True
            value = Fraction(rounded(value, self.digits))
        if self.approximated and value.denominator > 1:
            # So that sqrt(2)^2 is 2, and its floor is not 1.
            short = rounded(value, self.digits - 20).normalize(Context(prec=self.digits))
            if len(short.as_tuple().digits) < self.digits // 2:
                return Fraction(short)
        return value


_LARGEST = Fraction(10**MAX_DIGITS)
_SMALLEST = 1 / _LARGEST
