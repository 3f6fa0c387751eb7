"""The learners, as presets of the grower and the pruners."""
