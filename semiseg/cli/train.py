"""`semiseg train`."""

from argparse import Namespace

from semiseg_training.curves import plot_log
from semiseg_training.train import train


def run(options: Namespace) -> int:
    card = train(
        options.dataset,
        options.output,
        recipe=options.recipe,
        start_from=options.model,
        from_scratch=options.from_scratch,
        labelled=options.labelled,
        cavity_slices=options.cavity_slices,
        minutes=options.minutes,
        device=options.device,
    )
    plot_log(options.output)
    scores = card.scores["validation"]
    print(f"Wrote {options.output}" + (f"; validation Dice {scores['dice']:.4f}" if scores else ""))
    return 0
