"""Optional fields of a request that an endpoint has refused, and is then sent without.

Whatever defines a cell is never dropped: the temperature, effort, schema or a user's `params`.
"""

import json
import logging
import re

from listbias.harness.design.models import Model
from listbias.harness.providers.faults import Fault, Transient
from listbias.inputs.requests import bodies
from listbias.records import Json

log = logging.getLogger("listbias")
_LOGPROBS = "logprobs", "top_logprobs", "include"
_PARALLEL_CALLS = "parallel_tool_calls"


class DroppedParams:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._samplers = [key for key in model.provider.params if key not in model.params]
        # For each reasoning effort, since a model may refuse a field only while it reasons:
        # each field's lower value, or None to leave it out.
        self._changes: dict[str | None, dict[str, int | None]] = {}

    def applied(self, body: str) -> str:
        if not self._changes:
            return body
        fields = json.loads(body)
        for key, value in self._changes.get(bodies.effort(fields), {}).items():
            if value is None:
                fields.pop(key, None)
            elif key in fields:
                fields[key] = value
        return json.dumps(fields)

    def mend(self, body: str, fault: Fault) -> bool:
        """Whether the body, which met this fault, is worth sending again in its new form."""
        if isinstance(fault, Transient) or not 400 <= fault.status < 500:
            return False
        fields = json.loads(body)
        if self.applied(body) == body and (proposal := self._propose_change(fields, fault.said)):
            changes, explanation = proposal
            self._changes.setdefault(bodies.effort(fields), {}).update(changes)
            log.warning(f"{self._model.label}: {fault.said} {explanation}")
        return self.applied(body) != body

    def _propose_change(self, body: Json, said: str) -> tuple[dict[str, int | None], str] | None:
        if "top_logprobs" in body and re.search("log.?prob", said, re.IGNORECASE):
            named = {int(number) for number in re.findall(r"(?<![\w.-])\d{1,2}\b", said)}
            if most := max(named & set(range(2, body["top_logprobs"])), default=0):
                return {"top_logprobs": most}, f"Asking for {most} log-probabilities a token."
            return dict.fromkeys(_LOGPROBS), "Asking for none, so `calibrate` will use votes."
        unnamed = "requested parameters" in said  # a router says only that no host takes them all
        if _PARALLEL_CALLS in body.keys() - self._model.params.keys() and (
            unnamed or _PARALLEL_CALLS in said
        ):
            return {
                _PARALLEL_CALLS: None
            }, f"Leaving out {_PARALLEL_CALLS}, so a reply may call several tools."
        if keys := [key for key in self._samplers if key in body and (unnamed or key in said)]:
            return dict.fromkeys(keys), f"Leaving {', '.join(keys)} at the server's defaults."
        return None
