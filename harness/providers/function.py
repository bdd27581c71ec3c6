"""`python/`: a user's function from a list to its picks, standing where a model would."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from anyio import to_thread

from listbias.harness.exchange import Reply
from listbias.harness.providers import Call, openai_api
from listbias.harness.providers.faults import Fatal
from listbias.harness.stimuli import Trial

Choose = Callable[..., Any]


class Function:
    """Calls `choose(items)`, adding `k` and `prompt` if it has parameters of those names."""

    def __init__(self, choose: Choose) -> None:
        self._choose = choose
        self.error: Exception | None = None
        try:
            self._wants = inspect.signature(choose).parameters.keys() & {"k", "prompt"}
        except ValueError:  # a builtin such as `min`
            self._wants = set()

    async def picks(self, trial: Trial) -> list[str] | None:
        offered = {"k": trial.select, "prompt": trial.prompt}
        call = partial(self._choose, trial.names, **{key: offered[key] for key in self._wants})
        result = call() if inspect.iscoroutinefunction(call) else await to_thread.run_sync(call)
        result = await result if inspect.isawaitable(result) else result
        if result is None:
            return None
        several = isinstance(result, Iterable) and not isinstance(result, str)
        return [str(pick) for pick in (result if several else [result])]

    async def send(self, call: Call) -> tuple[str, Mapping[str, str]]:
        try:
            text = json.dumps({"choices": await self.picks(call.request.trial)})
        except Exception as error:
            self.error = error
            raise Fatal(f"The function raised {error!r}.") from error
        return json.dumps(openai_api.respond(Reply(text, "python", None, None, 0, 0))), {}
