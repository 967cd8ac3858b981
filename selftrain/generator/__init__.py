"""From configs to numbers: the theory, the exact samplers and iGCV. Nothing here touches files."""

# Raised with any change that alters the numbers that a config and seed give.
SAMPLER_VERSION = 1
