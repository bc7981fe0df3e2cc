"""Numbers as Nimbus prints them.

That is with five decimals, or with more if the trait's spread is under 0.1, since five would erase it.
"""

import math


def decimals_for(scale: float) -> int:
    """The decimals to print for values of this size: five, or more where five would blur them."""
    return max(5, 4 - math.floor(math.log10(scale))) if 0 < scale < math.inf else 5


def number_text(value: float, decimals: int) -> str:
    """A rounded number in Ruby's shortest form, which has a point even before an exponent: 8.0e-05."""
    if math.isnan(value):
        return "NaN"
    text = repr(round(float(value), decimals) + 0.0)  # Adding 0.0 turns -0.0 into 0.0.
    return text if "." in text else text.replace("e", ".0e")


def share_text(votes: int, total: int) -> str:
    """The share of the votes to three decimals, with halves rounded up as in Ruby."""
    return repr((2000 * votes + total) // (2 * total) / 1000)
