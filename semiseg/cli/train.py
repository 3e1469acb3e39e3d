"""`semiseg train`."""

from argparse import Namespace

from semiseg_training.curves import plot_log
from semiseg_training.train import train
from semiseg_training.watch import StoppedError, Watch


def run(options: Namespace) -> int:
    try:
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
            draw=plot_log,
        )
    except StoppedError as stop:
        print(stop)
        return 0
    if card is None:
        return 0
    scores, comparison = card.scores["validation"], Watch(options.output).comparison()
    if comparison:
        print(f"{comparison}\n\nWrote {options.output}; use it with --model")
    else:
        print(f"Wrote {options.output}" + (f"; validation Dice {scores['dice']:.4f}" if scores else ""))
    return 0
