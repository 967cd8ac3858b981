"""What the experiments share: their parts, groups of runs, estimates, verdicts and drawing."""
