"""The rules that turn measurements into verdicts. Texts and figures only render what these say."""

from typing import Literal

Verdict = Literal["found", "not found", "too few trials", "cannot be told"]
ALPHA = 0.05
