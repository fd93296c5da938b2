import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalflow.core.wording import interval, number, percent, signed, slice_name


@pytest.mark.parametrize(
    ("value", "beside", "text"),
    [
        (0.81234, None, "0.8123"),
        (0.80001, None, "0.8000"),
        (0.8, None, "0.8"),
        (-0.0, None, "0"),
        (12000, None, "12,000"),
        (1.6e19, None, "1.6e+19"),
        (0.000123456, None, "0.0001235"),
        (None, None, "undefined"),
        (0.79996, 0.8, "0.79996"),
        (0.799999961, 0.8, "0.79999996"),
        (1234567.4, 1234567, "1,234,567.4"),
        (0.8 - 0.7, 0.1, "0.1"),
    ],
)
def test_number(value, beside, text):
    assert number(value, beside=beside) == text


@settings(derandomize=True, max_examples=500)
@given(st.floats(1e-12, 1e18), st.sampled_from([-1, 1]), st.floats(1e-11, 0.1), st.sampled_from([-1, 1]))
def test_a_value_and_its_bound_are_printed_in_their_true_order(size, sign, gap, side):
    bound, value = sign * size, sign * size + side * gap * size
    printed = [float(number(a, beside=b).replace(",", "")) for a, b in ((value, bound), (bound, value))]
    assert (printed[0] - printed[1]) * side > 0


def test_differences_share_their_decimals_but_keep_their_sign_and_side():
    among = (-0.017133, 0.0000724)
    assert interval(*among, among=among) == "-0.0171 to 0.00007"
    assert signed(-0.008382, among=among) == "-0.0084"
    assert signed(-0.00500123456, beside=-0.005, among=among) == "-0.005001"


def test_other_wording():
    assert [signed(0.5), signed(-0.5), signed(0)] == ["+0.5", "-0.5", "0"]
    assert [interval(1, 2), interval(None, 2), interval(None, None)] == ["1 to 2", "-inf to 2", ""]
    assert list(map(percent, (0, 1e-5, 0.125, 0.99999, 1))) == ["0%", "<0.1%", "12.5%", ">99.9%", "100%"]
    assert slice_name({"age": "<30", "size": ">=5"}) == "age<30, size>=5"
    assert slice_name({}) == "overall"
    assert slice_name({"a": None, "b": "(missing)", "c": ""}) == 'a=(missing), b="(missing)", c=""'
