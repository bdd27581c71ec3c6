"""The file in which `fix` leaves its recommendation, and from which `select` takes it."""

import json
from pathlib import Path

from pydantic import Field, FiniteFloat, PositiveInt, field_validator

from listbias.errors import InputError
from listbias.harness.design.experiment import Prompt
from listbias.harness.design.models import Model
from listbias.harness.design.settings import Section, Temperature, validated
from listbias.harness.design.stimuli import Prior
from listbias.harness.methods import formats
from listbias.harness.methods.remedies import EVEN, even_name
from listbias.inputs.read.text import read_text
from listbias.runs import folder, migration

FORMAT = 2
TOOLS_OR_TEXT = "tools or text"  # a request's tools if it has any, and else the list in its text


class SavedCalibration(Section):
    """The map from a decision's sureness to its confidence: see `analysis.stats.confidence`."""

    intercept: FiniteFloat
    slope: FiniteFloat


class Recommendation(Section):
    format: int = FORMAT
    remedy: str | None  # None: no remedy was shown to help
    reason: str = ""
    method: str
    model: Model
    temperature: Temperature = "default"
    list_format: str = "bullets"
    rank: bool = False  # it was found on rankings
    select: PositiveInt | None = None  # of the top so many; None for the whole list
    picks: PositiveInt | None = None  # of each decision that was measured, unless they ranked
    calibration: SavedCalibration | None = None
    max_error: float | None = Field(default=None, gt=0, lt=1)
    # With `max_error`, a decision of less confidence is withheld. None then withholds them all.
    threshold: float | None = Field(default=None, ge=0, le=1)
    pinned: list[str] = []
    prompts: dict[str, Prompt] = {}
    priors: dict[int, Prior] = {}
    order: list[str] | None = None  # where `reorder` won, its order; else the evenest one
    orders: list[list[str]] | None = None  # of a plain list: those that `even` draws from
    # Where the lists of recorded requests stood: "tools", "text", both, or a regular expression.
    list: str | None = None

    @field_validator("list_format")
    @classmethod
    def _is_known(cls, given: str) -> str:
        formats.find(given)
        return given

    @property
    def full_remedy(self) -> str | None:
        """As the catalog knows it: `even` has its orders in its name."""
        return even_name(self.orders) if self.remedy == EVEN and self.orders else self.remedy

    def save(self, path: Path) -> None:
        with folder.replacing(path) as scratch:
            scratch.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


def load(path: Path) -> Recommendation:
    try:
        given = json.loads(read_text(path))
        newer = given["format"] > FORMAT
    except (json.JSONDecodeError, LookupError, TypeError):
        raise InputError(f"{path} is not a recommendation. `listbias fix` writes one.") from None
    if newer:
        raise InputError(f"{path} has format {given['format']}. Upgrade listbias to use it.")
    migration.prompts(given)
    return validated(Recommendation, given, str(path))
