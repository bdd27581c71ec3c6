"""How much CPU time sampling needs for a primacy interval as narrow as `exact = true` gives."""

import argparse
import tempfile
import time
from pathlib import Path

import listbias
from listbias.analysis.intervals import Z
from listbias.analysis.rates import rates
from listbias.runs.folder import scan_trials

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="hf/HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--length", type=int, default=10)
parser.add_argument("--trials", type=int, default=128)
args = parser.parse_args()


def timed(trials: int, exact: bool):
    experiment = {"models": [args.model], "methods": ["json-schema"], "temperatures": [1]}
    experiment |= {"pools": ["letters"], "lengths": [args.length], "exact": exact}
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        listbias.run(experiment, out, trials=trials, report=False, progress=False)
        return (time.process_time() - start) / trials, scan_trials(Path(out)).collect()


timed(1, True)  # loads the model
(sampling, sampled), (walking, walked) = timed(args.trials, False), timed(args.trials, True)
chance, rate = walked["exact_primacy"], rates(sampled).row(0, named=True)
ratio = chance.mean() * (1 - chance.mean()) / chance.var()
print(f"sampled: {rate['primacy']:.3f} [{rate['primacy_low']:.3f}, {rate['primacy_high']:.3f}]")
print(f"exact:   {chance.mean():.3f} ± {Z * chance.std() / args.trials**0.5:.3f}")
print(f"CPU seconds a list: {sampling:.3f} sampled, {walking:.3f} exact")
print(f"variance of a sampled trial over that of an exact list: {ratio:.1f}")
print(f"CPU time that sampling needs for the same interval: {ratio * sampling / walking:.1f} times")
print(f"unwalked mass: {walked['exact_unwalked'].mean():.3f}")
