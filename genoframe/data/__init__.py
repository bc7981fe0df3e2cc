"""The Dataset: reading one, and matching or pooling several."""
