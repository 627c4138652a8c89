"""OptionError. It is separate from values.py so that a target host can catch it without compiling the parsers."""

from __future__ import annotations

import sys


class OptionError(Exception):
    """An option has an invalid value, or needs a library that is not installed."""


def build_missing_library_error(library: str, alternatives: str) -> OptionError:
    message = f"Failed to import the required Python library ({library}) with {sys.executable}"
    return OptionError(f"{message}. Instead of installing it there, {alternatives}.")
