"""What each later round of a trial fits: fresh, reused, filtered or accumulated rows."""

from collections.abc import Iterator
from functools import partial
from itertools import islice, repeat

import numpy as np

from selftrain.generator.ridge import Ridge, factor
from selftrain.generator.spectrum import Array
from selftrain.generator.training import Lesson, factored, pseudo_labelled
from selftrain.generator.trial import Trial


def lessons(trial: Trial, first: Ridge) -> Iterator[Lesson]:
    """Those of rounds 1..T, given round 0's factored design."""
    stage = trial.config.stage(1)
    if stage.keep_share < 1 or stage.design == "accumulate":
        return _chosen_by_the_teacher(trial)
    fits = factored(first, trial.unlabeled, stage.ridge)
    if stage.design != "fresh":  # one design serves every round, so it is factored once
        fits = (same for fit in islice(fits, 1) for same in repeat(fit, trial.config.T))
    return map(pseudo_labelled, fits, trial.label_noise)


def _chosen_by_the_teacher(trial: Trial) -> Iterator[Lesson]:
    """A round's design and labels are known only once the rounds before it are done."""
    stage = trial.config.stage(1)
    designs, labels = [trial.X], [trial.y]

    def lesson(batch: Array, noise: Array, teacher: Array) -> tuple[Ridge, Array]:
        predicted = batch @ teacher
        kept = np.sort(np.argsort(-np.abs(predicted), kind="stable")[: stage.rows])
        if stage.design != "accumulate":
            return factor(batch[kept], stage.ridge), predicted[kept] + noise
        designs.append(batch[kept])
        labels.append(predicted[kept] + noise)
        return factor(np.vstack(designs), stage.ridge), np.concatenate(labels)

    return (partial(lesson, *given) for given in zip(trial.unlabeled, trial.label_noise, strict=True))
