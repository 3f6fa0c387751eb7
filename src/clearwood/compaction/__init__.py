"""A small model that imitates a large one: a *student* distilled from a *teacher*."""
