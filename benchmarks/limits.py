"""How close a run with no configured limit gets to an endpoint's, and how often it is refused.

The mock endpoint allows 100 calls a second, or the tokens of as many, with 300 ms latency.
"""

import tempfile
import time

import listbias

CALLS, PER_SECOND = 3500, 100
GRID = {"trials": CALLS // 5, "lengths": [5, 10, 15, 20, 26], "methods": ["plain"]}


def run(api: str, trials: int | None = None, **conditions: float) -> tuple[int, float, float]:
    """The run's tokens and seconds, and the share of its requests that were refused."""
    with tempfile.TemporaryDirectory() as out, listbias.serve("sim/fair", **conditions) as server:
        model = {"id": f"{api}/m", "base_url": server.url + "/v1" * (api == "openai")}
        start = time.perf_counter()
        done = listbias.run(
            GRID | {"models": [model]}, out, trials=trials, report=False, progress=False
        )
        seconds = time.perf_counter() - start
    refused = server.statuses[429] / server.statuses.total()
    return done.input_tokens + done.output_tokens, seconds, refused


def main() -> None:
    for api in ("anthropic", "openai"):  # which also loads both SDKs before the clock starts
        tokens_a_call = run(api, trials=20)[0] / 100
    limits = {"rpm": 60 * PER_SECOND, "tpm": 60 * PER_SECOND * tokens_a_call}
    print("| limit | headers | share of the limit held | requests refused |\n|---|---|---|---|")
    for name, limit in limits.items():
        for headers in ("openai", "anthropic", "none"):
            api = "openai" if headers == "none" else headers
            conditions = {name: limit, "latency": 0.3, "limit_headers": headers != "none"}
            tokens, seconds, refused = run(api, **conditions)
            held = (CALLS if name == "rpm" else tokens) / seconds / (limit / 60)
            print(f"| {name} | {headers} | {held:.1%} | {refused:.1%} |", flush=True)


if __name__ == "__main__":
    main()
