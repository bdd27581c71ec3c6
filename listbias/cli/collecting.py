"""`listbias init`, `plan`, `run` and `status`."""

import argparse
import shlex

import listbias
from listbias.cli import analysing
from listbias.cli.printing import Commands, short_headline
from listbias.formatting import dollars, table

_EXPERIMENT = "a TOML file, a run folder, or a preset: demo, local, paper, ablation"


def register(commands: Commands) -> None:
    init = commands.add_parser("init", help="write a commented experiment file")
    init.add_argument("file", metavar="FILE", nargs="?", default="experiment.toml")
    init.set_defaults(handler=_init)

    plan = commands.add_parser("plan", help="count calls, tokens and cost; send nothing")
    run = commands.add_parser("run", help="run or resume an experiment, and report on it")
    for parser in (plan, run):
        parser.add_argument("experiment", metavar="EXPERIMENT", help=_EXPERIMENT)
        parser.add_argument("--trials", metavar="N", type=int, help="trials in each cell")
        parser.add_argument("--out", metavar="RUN", help="the run folder (default: results/NAME)")
        parser.add_argument("--shard", metavar="I/N", help="only the Ith of N slices")
        parser.add_argument("--batch", action="store_true", help="use Batch APIs, at half price")
    plan.set_defaults(handler=_plan)
    run.add_argument("--replay", metavar="RUN", help="take every reply from this recording")
    run.add_argument(
        "--no-report", action="store_true", help="only collect: test nothing, and write no report"
    )
    run.add_argument(
        "--rescore", action="store_true", help="read the saved replies afresh; send nothing"
    )
    add_spending_flags(run)
    run.set_defaults(handler=_run)

    status = commands.add_parser("status", help="show a run's progress, outcomes and spend")
    status.add_argument("run", metavar="RUN")
    status.set_defaults(handler=_status)


def add_spending_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--budget", metavar="USD", type=float, help="the most the folder may cost")
    parser.add_argument("--yes", action="store_true", help="do not ask before spending over $5")
    parser.add_argument(
        "--reuse", action="store_true", help="the folder's saved replies are still this model's"
    )


def _init(args: argparse.Namespace) -> int:
    path = listbias.init(args.file)
    print(f"Wrote {path}. Next: listbias plan {shlex.quote(str(path))}")
    return 0


def _plan(args: argparse.Namespace) -> int:
    plan = listbias.plan(
        args.experiment, trials=args.trials, batch=args.batch, out=args.out, shard=args.shard
    )
    for method, sample in plan.prompts.items():
        print(f"--- {method} ---\n{sample}\n")
    rows = [
        [
            label,
            *(f"{n:,}" for n in (usage.calls, usage.input_tokens, usage.output_tokens)),
            dollars(usage.cost),
        ]
        for label, usage in plan.models.items()
    ]
    print(table(["model", "calls", "input tokens", "output tokens", "cost"], rows))
    print(f"\n{plan.cells:,} cells, {plan.trials:,} trials, {plan.calls:,} calls.")
    if plan.done:
        print(f"That leaves out the {plan.done:,} trials that the run's folder holds already.")
    if plan.waiting:
        print(f"That leaves out the {plan.waiting:,} calls that wait in batches.")
    if plan.cost is None:
        print("The cost is unknown: give each model without a price its `price`.")
    else:
        print(f"About {dollars(plan.cost)}. Token counts are rough, and leave out any reasoning.")
    print(f"A cell's 95% intervals will be at most {100 * plan.interval_width:.1f} points wide.")
    print(
        f"A gap of {100 * plan.detectable:.0f} points between two cells would be found 4 times in "
        "5, before any adjustment for many comparisons."
    )
    return 0


def _run(args: argparse.Namespace) -> int:
    names = "trials", "replay", "budget", "yes", "batch", "shard", "rescore", "reuse"
    options = {name: getattr(args, name) for name in names}
    try:
        run = listbias.run(args.experiment, args.out, report=False, **options)
    except listbias.Stopped as stopped:
        if stopped.run and (partial := listbias.status(stopped.run)).answered:
            print(short_headline(partial.rates(), partial.path), flush=True)
        raise
    if run.answered and not args.no_report:
        from listbias.workflows.analyze import make_report

        analysing.print_report(make_report(run, progress=True), run.path)
    else:
        if run.answered:
            print(short_headline(run.rates(), run.path), end="\n\n")
        print(f"Run:    {run.path}")
    if run.verdict:
        print(f"Gate:   {run.verdict}")
    return int(run.verdict in ("fail", "inconclusive"))


def _status(args: argparse.Namespace) -> int:
    run = listbias.status(args.run)
    total_spend = dollars(run.spend)
    if run.unpriced_calls:
        total_spend += f", and {run.unpriced_calls:,} calls of unknown price"
    rows = [
        ["trials", f"{run.answered:,} of {run.planned:,} answered"],
        ["outcomes", ", ".join(f"{n:,} {name}" for name, n in run.outcomes.items()) or "none"],
        ["calls", f"{run.calls:,}"],
        ["tokens", f"{run.input_tokens:,} in, {run.output_tokens:,} out"],
        ["spend", total_spend],
    ]
    unsettled = {
        "waiting": (run.waiting_calls, run.waiting_spend, "calls in batches"),
        "no reply": (run.unsaved_calls, run.unsaved_spend, "calls that may have been billed"),
    }
    rows += [
        [name, f"{calls:,} {description}, which the spend counts at their most, {dollars(spend)}"]
        for name, (calls, spend, description) in unsettled.items()
        if calls
    ]
    state = f"{run.state} (simulated)" if run.simulated else run.state
    print(table(["state", state], rows))
    return 0
