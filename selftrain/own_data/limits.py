"""What the tests of leave-one-out's validity have in common."""

# An estimate is refused if a flaw in the rows shrinks it below this share of its value. A smaller bias is
# within its own standard error, √(2/n), at the 50 or so labels for which self-training is meant.
LEAST_RATIO = 0.8
CHANCE = 1e-4  # of a false alarm, for a test whose law on independent rows is known
FEWEST_NEW_ROWS = 12  # with fewer unlabelled rows, nothing is inferred from them
