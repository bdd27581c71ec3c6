"""Optional fields of a request that an endpoint has refused, and is then sent without.

Nothing that names a cell is optional: not the temperature, the schema or a user's `params`.
"""

import json
import logging
import re

from listbias.harness.design.models import Model
from listbias.harness.providers.faults import Fault, Transient
from listbias.records import Json

log = logging.getLogger("listbias")
_LOGPROBS = "logprobs", "top_logprobs", "include"
_ONE_CALL = "parallel_tool_calls"


class Concessions:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._samplers = [key for key in model.provider.params if key not in model.params]
        self.made: dict[str, int | None] = {}  # a field's lower value, or None to leave it out

    def applied(self, body: str) -> str:
        if not self.made:
            return body
        fields = {key: self.made.get(key, value) for key, value in json.loads(body).items()}
        return json.dumps({k: v for k, v in fields.items() if v is not None or k not in self.made})

    def mend(self, body: str, fault: Fault) -> bool:
        """Whether the body, which met this fault, is worth sending again in its new form."""
        if isinstance(fault, Transient) or not 400 <= fault.status < 500:
            return False
        if self.applied(body) == body and (found := self._next(json.loads(body), fault.said)):
            self.made |= found[0]
            log.warning(f"{self._model.label}: {fault.said} {found[1]}")
        return self.applied(body) != body

    def _next(self, body: Json, said: str) -> tuple[dict[str, int | None], str] | None:
        if "top_logprobs" in body and re.search("log.?prob", said, re.IGNORECASE):
            named = {int(number) for number in re.findall(r"(?<![\w.-])\d{1,2}\b", said)}
            if most := max(named & set(range(2, body["top_logprobs"])), default=0):
                return {"top_logprobs": most}, f"Asking for {most} log-probabilities a token."
            return dict.fromkeys(_LOGPROBS), "Asking for none, so `calibrate` will use votes."
        unnamed = "requested parameters" in said  # a router says only that no host takes them all
        if _ONE_CALL in body.keys() - self._model.params.keys() and (unnamed or _ONE_CALL in said):
            return {_ONE_CALL: None}, f"Leaving out {_ONE_CALL}, so a reply may call several tools."
        if keys := [key for key in self._samplers if key in body and (unnamed or key in said)]:
            return dict.fromkeys(keys), f"Leaving {', '.join(keys)} at the server's defaults."
        return None
