"""Where self-training helps, over spike strength, ρ and noise."""

import numpy as np
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure

from selftrain.experiments.kit import EARLIER_CARD, Claim, Experiment, Measured
from selftrain.experiments.kit.drawing import COLOURS
from selftrain.experiments.kit.group import Group, shown
from selftrain.experiments.kit.measures import is_u_shaped, rises, risk_at, series
from selftrain.tables.view import Run


def select(runs: Group) -> Group:
    runs = runs.of("atlas").one_spike()
    return runs.where(n=runs[0].n, signal=runs[0].signal)


def figure(runs: Group, figure: Figure) -> None:
    figure.set_size_inches(8, 5.6)
    by_noise = list(runs.by("sigma").items())
    shown_noises = [by_noise[i] for i in sorted({0, len(by_noise) // 2, len(by_noise) - 1})]
    grid = figure.subplots(2, len(shown_noises), squeeze=False, sharex=True, sharey=True)
    spikes, rhos = list(runs.by("spike")), list(runs.by("rho"))
    longest = max(2, *(run.t_star_true for run in runs))
    maps = (
        (
            "t_star_true",
            "best round",
            {"cmap": "viridis", "norm": SymLogNorm(1, 0.3, 0, longest)},
            [0, 1, 3, 10, 30, 100],
        ),
        (
            "gain",
            "share of round 0's risk removed",
            {"cmap": "cividis", "vmin": 0, "vmax": 1},
            [0, 0.25, 0.5, 0.75, 1],
        ),
    )
    for axes, (column, label, colours, ticks) in zip(grid, maps, strict=True):
        for ax, (sigma, cells) in zip(axes, shown_noises, strict=True):
            values = np.full((len(rhos), len(spikes)), np.nan)
            for run in cells:
                x, y = spikes.index(run.spike), rhos.index(run.rho)
                values[y, x] = getattr(run, column) if run.t_star_true else np.nan
                if column == "t_star_true" and (_bottomless(run) or not run.resolved):
                    ax.plot(x, y, "x" if _bottomless(run) else ".", color=COLOURS[1], markersize=6, mew=1.2)
            image = ax.imshow(values, origin="lower", aspect="auto", **colours)
            ax.set(title=f"σ = {shown(sigma)}", xlabel="spike s", ylabel="ρ", facecolor="0.88")
            ax.set_xticks(
                range(0, len(spikes), len(spikes) // 16 + 1),
                [f"{s:g}" for s in spikes[:: len(spikes) // 16 + 1]],
                rotation=90,
            )
            ax.set_yticks(
                range(0, len(rhos), len(rhos) // 16 + 1), [f"{rho:g}" for rho in rhos[:: len(rhos) // 16 + 1]]
            )
            ax.grid(False)
            ax.label_outer()
        figure.colorbar(image, ax=axes, label=label, ticks=ticks, format="%g")
    figure.suptitle("Light grey: round 0 is best.   × no minimum was reached.   • it is not resolved.")


def _bottomless(run: Run) -> bool:
    """Whether the least risk simulated is no minimum. At s = 1, a risk that falls does so for ever."""
    return bool(run.at_horizon or (run.spike == 1 and run.t_star_true))


def _count_u_shapes(runs: list[Run]) -> int:
    return sum(is_u_shaped(run, among=len(runs)) for run in runs)


def finding(runs: Group) -> str:
    spiked = runs.where(lambda run: run.spike != 1)
    helped = [np.mean([run.t_star_true > 0 for run in cells]) for cells in spiked.by("sigma").values()]
    text = (
        f"At {runs.setting()}, a later round beats round 0 in {series(f'{part:.0%}' for part in helped)} of "
        f"the (s, ρ) grid at σ = {series(spiked.by('sigma'))}. Of these {len(spiked):,} runs, "
        f"{sum(run.at_horizon for run in spiked)} end before their minimum, and in "
        f"{sum(not run.resolved for run in spiked)} it is too flat to resolve."
    )
    if flat := [run for run in runs if run.spike == 1]:
        text += f" Of the {len(flat)} more at s = 1, {_count_u_shapes(flat)} have a clear U, and in "
        text += f"{sum(map(_bottomless, flat))} the risk falls towards that of predicting zero."
    return text


def always_a_u(runs: Group) -> Measured:
    runs = runs.where(lambda run: run.spike > 1)
    shaped, rising = _count_u_shapes(runs), [run for run in runs if run.t_star_true == 0 and run.resolved]
    text = (
        f"of {len(runs):,} such runs, {shaped} have a clear U and {len(rising)} are clearly best at round 0"
    )
    if rising:
        run = min(rising, key=lambda run: (run.sigma, abs(run.spike - 25), abs(run.rho - 2)))
        text += f", such as {Group([run]).setting()}: {risk_at(run, 0)} → {risk_at(run, 1)}"
    return Measured(text, [True] * shaped + [False] * len(rising))


def variance_decays(runs: Group) -> Measured:
    rising = [(rises(run.curve.sim_V, run.curve.sim_V_se, run.trials) > 0).any() for run in runs]
    in_theory = [(np.diff(run.curve.theory_V) > 0).any() for run in runs]
    text = f"of {len(runs):,} runs, V rises for a while in {sum(in_theory)} by the closed form"
    return Measured(
        f"{text}, and beyond its error in {sum(rising)} simulated", ~np.logical_or(rising, in_theory)
    )


EXPERIMENT = Experiment(
    "Where self-training helps",
    order=70,
    select=select,
    finding=finding,
    figure=figure,
    claims=[
        Claim("Any s > 1 gives a U", EARLIER_CARD, always_a_u),
        Claim("V decays with every round", EARLIER_CARD, variance_decays),
    ],
)
