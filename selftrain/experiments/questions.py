"""The report's questions, in order, each with the experiments that answer it."""

from importlib import import_module

from selftrain.experiments.kit.parts import Experiment

QUESTIONS = {
    "Does the risk fall and then rise, and why?": ("u_shape", "anisotropy", "several_spikes"),
    "Where does self-training help?": ("atlas",),
    "Does it add anything to tuned ridge?": ("ridge_map", "tuned_ridge", "ridge_first"),
    "How large must n be for the theory to hold?": ("closed_form", "finite_size"),
    "How does the gain depend on the decay of spectrum and signal?": ("power_law", "decay"),
    "Does iGCV find when to stop?": (
        "igcv_atlas",
        "igcv",
        "igcv_size",
        "igcv_power_law",
        "igcv_ridge",
        "leverage",
    ),
    "Can one stop better than iGCV?": ("stopping", "pilot"),
    "Does filtering by confidence slow the forgetting?": ("filtering",),
    "What if the unlabelled rows are shifted, or the labelled rows are kept?": ("shift", "kept_rows"),
    "What happens outside the paper's setting?": ("controls", "double_descent", "covariates"),
    "Do others get the same numbers?": ("outside_values",),
}


def load(name: str) -> Experiment:
    experiment: Experiment = import_module(f"selftrain.experiments.{name}").EXPERIMENT
    return experiment
