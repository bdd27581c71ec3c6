"""How to ask: methods, remedies, formats and guard rails. A user's method is built from these."""

from listbias.harness.methods.builtin import listing
from listbias.harness.reading.answers import from_text

__all__ = ["from_text", "listing"]
