import math
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.tools.calculate import calculate
from agent.tools.tool import ToolError
from tests.support.tooling import use

EXACT = {
    "847 * 293": "248171",
    "0.1+0.2": "0.3",
    "1/3*3": "1",
    "1.10 * 3": "3.3",
    "2^10": "1024",
    "2*3^2+1": "19",
    "2^3^2": "512",
    "-2^2": "-4",
    "(-2)**3": "-8",
    "2^-2": "0.25",
    "2^100": str(2**100),
    "0^0": "1",
    "0^0.5": "0",
    "(-1)^(10^100+1)": "-1",
    "10 - 4 - 3": "3",
    "100/10/5": "2",
    "6 × 7 ÷ 2 − 1": "20",
    "12x12": "144",
    "（１２＋３）＊２．５＝": "37.5",
    "3² + 10⁻¹": "9.1",
    "1,234.5 + 1,000,000": "1001234.5",
    "$1,200 * 3 = ?": "3600",
    "15% of 80": "12",
    "15% * 80": "12",
    "80 * 15 %": "12",
    "20% - 5%": "0.15",
    "80 - 15% of 80": "68",
    "1000 * (1 + 5%)^2": "1102.5",
    "17 % 5": "2",
    "17%5": "2",
    "17 % -5": "-3",
    "17 mod 5": "2",
    "17 // 5": "3",
    "5!": "120",
    "2^3!": "64",
    "1000!": str(math.factorial(1000)),
    "2(3+4)": "14",
    "1.5e3 + .5": "1500.5",
    "1e-30": "1e-30",
    "007 + 1": "8",
    "sqrt(16) + √9": "7",
    "sqrt(12345678901234567890123^2)": "12345678901234567890123",
    "(-8)^(1/3)": "-2",
    "cbrt(27)": "3",
    "(7^100)^0.5": str(7**50),
    "0.0016^0.25": "0.2",
    "floor(sqrt(2)^2)": "2",
    "floor(log10(1000)) + log2(8) + log(81, 3)": "10",
    "ln(e)": "1",
    "sin(pi)": "0",
    "sin(30°)": "0.5",
    "degrees(atan(1))": "45",
    "round(2.5) + round(-0.5)": "2",
    "round(2.675, 2)": "2.68",
    "round(1250, -2)": "1300",
    "max(100,200)": "200",
    "min(5,100,20)": "5",
    "sum(1, 2, 3) + mean(1, 2)": "7.5",
    "sqrt(10,000)": "100",
    "math.pow(2,100)": str(2**100),
    "gcd(12, 18) * lcm(4, 6)": "72",
    "comb(52, 5) + perm(5, 2) + comb(2, 5)": "2598980",
    "comb(10^9, 10^9 - 1)": "1000000000",
}


@pytest.mark.parametrize(("expression", "value"), EXACT.items(), ids=list(EXACT))
def test_exact_results(expression, value):
    result = use(calculate, expression=expression)
    assert (result.data, result.message) == (value, "")


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("2/3", "0.666666666666667"),
        ("sqrt(2)", "1.4142135623731"),
        ("2π", "6.28318530717959"),
        ("10^20/3", "33333333333333333333.33"),
        ("exp(100)", "2.68811714181614e+43"),
        ("exp(-1000)", "5.07595889754946e-435"),
        ("(1 + 1/10^6)^(10^6)", "2.71828046931938"),
        ("(1 + 10^-700)^(10^700)", "2.71828182845905"),
        ("(1 + 10^-9000)^(10^9000)", "2.71828182845905"),
        ("sqrt(10^40 + 1) - 10^20", "5e-21"),
    ],
)
def test_rounding_is_announced(expression, value):
    result = use(calculate, expression=expression)
    assert result.data == value
    assert result.message.startswith("Rounded to")


def test_conventions_are_named():
    assert use(calculate, expression="log(100)").data == "2"
    assert "base 10" in use(calculate, expression="log(100)").message
    assert "radians" in use(calculate, expression="sin(30)").message


def test_integers_longer_than_python_prints():
    assert Decimal(use(calculate, expression="3^20000").data) == Decimal(3**20000)


REFUSED = {
    "ambiguous": ["1,5", "1.234,5", "0,125", "1,2345", "80 + 15%", "6/2(1+2)", "max(1,000, 5)"],
    "digits": [
        *("9**9**9", "10^10000", "0.5^(10^9)", "99999999!", "1e999999999999999999999", "exp(1e99)"),
        *("comb(10^9, 10^8)", "perm(10^999, 9999)", "round(1, 10^9)", "3000!*3000!", "2^1e9999"),
    ],
    "nesting": ["(" * 4000 + "1" + ")" * 4000, "-" * 4000 + "1", "1^" * 4000 + "1", "abs(" * 999],
    "characters": ["1+" * 6000 + "1"],
    "zero": ["1/0", "5 % 0", "0^-1", "log(5, 1)"],
    "real numbers": ["sqrt(-1)", "(-4)^0.5", "ln(0)", "asin(2)"],
    "undefined": ["tan(pi/2)", "tan(90°)"],
    "not defined": ["2.5!", "(-1)!", "gcd(1.5, 3)"],
    "does not take": ["sqrt(1, 2)", "pow(2)"],
    "not understood": ["1 000", "1½", "5!!", "15% 80", "1.2.3", "__import__('os')", "2y", "1=1"],
    "ends too soon": ["", "2 +", "(1", "max("],
}


@pytest.mark.parametrize(
    ("expression", "reason"),
    [pytest.param(e, why, id=e[:20]) for why, expressions in REFUSED.items() for e in expressions],
)
def test_refusals_name_the_cause(expression, reason):
    with pytest.raises(ToolError, match=reason):
        use(calculate, expression=expression)


amounts = st.decimals(-(10**9), 10**9, places=4)


@given(amounts, amounts, amounts)
def test_decimals_are_exact(a, b, c):
    result = use(calculate, expression=f"{a:,f} - {b:f} × {c:,f}")
    assert Fraction(result.data) == Fraction(a) - Fraction(b) * Fraction(c)


PIECES = "0 1 9 99 .5 e pi + - * / ^ % ! ( ) , ° √ sqrt( log( max( tan( round( comb( exp( mod"


@given(st.lists(st.sampled_from([*PIECES.split(), " "]), max_size=12).map("".join) | st.text())
def test_any_text_gives_a_number_or_a_message(expression):
    with suppress(ToolError):
        assert Decimal(use(calculate, expression=expression).data).is_finite()


@pytest.mark.parametrize("text", ["2026-03-25 - 2026-01-01", "3/25/2026 + 30", "2026/03/25+1"])
def test_a_date_is_not_taken_for_arithmetic(text):
    with pytest.raises(ToolError, match="looks like a date"):
        use(calculate, expression=text)
    assert use(calculate, expression=text.replace("-", " - ").replace("/", " / ")).success
