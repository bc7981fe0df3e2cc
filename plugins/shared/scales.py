"""Groups of the names that `gf.detect_scale` gives."""

LINEAR = ("counts", "linear intensities")
"""The scales whose values have not been log-transformed."""
