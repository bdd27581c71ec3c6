"""How close a run with no configured limit gets to an endpoint's, and how often it is refused.

The mock endpoint allows so many calls a second, or the tokens of as many, with 300 ms latency.
"""

import argparse
import tempfile
import time

import listbias
from listbias.harness.mock.conditions import Conditions, Refusal, error_body
from listbias.harness.mock.server import Server
from listbias.harness.mock.simulated import SimulatedBackend

CALLS = 3500
GRID = {"lengths": [5, 10, 15, 20, 26], "methods": ["plain"]}


class Outage(SimulatedBackend):
    """Refuses everything for a minute, from its 500th reply on."""

    def __init__(self) -> None:
        super().__init__("fair")
        self.times: list[float] = []

    def answer(self, *asked: object) -> str:
        if len(self.times) == 500 and time.monotonic() < self.times[-1] + 60:
            raise Refusal(429, error_body("rate_limit_error", "Slow down"))
        self.times.append(time.monotonic())
        return super().answer(*asked)


def run(server: Server, api: str, calls: int) -> tuple[int, float, float]:
    """The run's tokens and seconds, and the share of its requests that were refused."""
    with server, tempfile.TemporaryDirectory() as out:
        model = {"id": f"{api}/m", "base_url": server.url + "/v1" * (api == "openai")}
        start = time.perf_counter()
        done = listbias.run(
            GRID | {"models": [model]}, out, trials=calls // 5, report=False, progress=False
        )
        seconds = time.perf_counter() - start
    refused = server.statuses[429] / server.statuses.total()
    return done.input_tokens + done.output_tokens, seconds, refused


def recovery(rate: int) -> float | None:
    """The seconds from the outage's end to the end of five that hold 95% of the limit."""
    outage = Outage()
    conditions = Conditions(0.3, rpm=60 * rate, limit_headers=False)
    run(Server(outage, conditions), "openai", 500 + 30 * rate)
    end, times, count = outage.times[499] + 60, outage.times[500:], round(0.95 * 5 * rate)
    return next((b - end for a, b in zip(times, times[count:], strict=False) if b - a <= 5), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=100, help="calls a second")
    parser.add_argument("--headers", nargs="*", default=["openai", "anthropic", "none"])
    args = parser.parse_args()
    for api in ("anthropic", "openai"):  # which also loads both SDKs before the clock starts
        tokens_a_call = run(listbias.serve("sim/fair"), api, 100)[0] / 100
    limits = {"rpm": 60 * args.rate, "tpm": 60 * args.rate * tokens_a_call}
    print("| limit | headers | share of the limit held | requests refused |\n|---|---|---|---|")
    for name, limit in limits.items():
        for headers in args.headers:
            conditions = {name: limit, "latency": 0.3, "limit_headers": headers != "none"}
            server = listbias.serve("sim/fair", **conditions)
            tokens, seconds, refused = run(server, headers.replace("none", "openai"), CALLS)
            held = (CALLS if name == "rpm" else tokens) / seconds / (limit / 60)
            print(f"| {name} | {headers} | {held:.1%} | {refused:.1%} |", flush=True)
    seconds = recovery(args.rate)
    print("After a minute of 429s, full pace:", f"in {seconds:.0f} s" if seconds else "not in 30 s")


if __name__ == "__main__":
    main()
