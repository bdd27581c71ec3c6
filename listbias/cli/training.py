"""`listbias train`."""

import argparse

import listbias
from listbias.cli.printing import Commands
from listbias.cli.question import (
    add_model_flags,
    add_reading_flags,
    model_settings,
    reading_options,
)
from listbias.formatting import rate_text, table


def register(commands: Commands) -> None:
    parser = commands.add_parser("train", help="train soft prompts for the remedy `trained`")
    add = parser.add_argument
    add("lists", metavar="FILE", help="cases with right answers")
    add("--model", metavar="ID", required=True, help="an open model, as in hf/REPO")
    add("--out", metavar="DIR", required=True, help="where to save the prompts, or to resume from")
    add("--steps", metavar="N", type=int, default=160, help="for the task prompt (default: 160)")
    add("--trials", metavar="N", type=int, default=150, help="cases in the sweep (default: 150)")
    add_model_flags(parser)
    add_reading_flags(parser)
    parser.set_defaults(handler=_train)


def _train(args: argparse.Namespace) -> int:
    options = {"steps": args.steps, "trials": args.trials}
    result = listbias.train(
        args.lists, model_settings(args), args.out, **options, **reading_options(args)
    )
    rows = [
        [row["remedy"]]
        + [
            rate_text(*(row[name + suffix] for suffix in ("", "_low", "_high")))
            for name in ("accuracy", "primacy")
        ]
        for row in result.checking.iter_rows(named=True)
    ]
    print(table(["remedy", "accuracy", "first place picked"], rows), end="\n\n")
    print(f"{result}\n\nFigure:         {result.figure}\nRecommendation: {result.recommendation}")
    return 0
