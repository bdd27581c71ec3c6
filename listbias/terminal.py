"""Text on its way to a terminal, which must not obey a user's file or a model's reply."""

import re

# Control characters but for tabs and line ends, and those that reverse the text's direction.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escaped(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
