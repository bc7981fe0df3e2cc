"""Splits, predictions, metrics and their uncertainty."""
