"""Parses resource quantities, such as 1.5Gi, 500m and 12e6."""

from __future__ import annotations

import re

_QUANTITY = re.compile(r"([+-]?)(?=\.?\d)(\d{0,40})(?:\.(\d{0,40}))?(?:([KMGTPE])i|[eE]([+-]?\d{1,3})|([numkMGTPE]))?")
_DECIMAL_EXPONENTS = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_NANO_EXPONENT = 9


def parse_quantity(quantity: object) -> int | None:
    """Return `quantity` in nano units, rounded up as the API server does, or None if it is not a quantity.

    Integer arithmetic keeps equal quantities equal in any notation, such as 1Gi and 1073741824000m.
    """
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if not match:
        return None
    sign, whole, fraction, binary_prefix, exponent_text, decimal_prefix = match.groups(default="")
    value = int(whole + fraction) << (10 * ("KMGTPE".index(binary_prefix) + 1) if binary_prefix else 0)
    exponent = _NANO_EXPONENT + int(exponent_text or _DECIMAL_EXPONENTS.get(decimal_prefix, 0)) - len(fraction)
    magnitude: int = value * 10**exponent if exponent >= 0 else -(-value // 10**-exponent)
    return -magnitude if sign == "-" else magnitude
