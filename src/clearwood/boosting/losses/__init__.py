"""The booster's losses."""
