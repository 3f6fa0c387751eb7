"""Random forests and AdaBoost."""
