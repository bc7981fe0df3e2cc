"""The matrix of measurements, and the scale of its values."""
