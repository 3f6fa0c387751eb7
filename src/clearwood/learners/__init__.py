"""The learners as users see them: their options, and nothing that fits."""
