"""The base class of assays, and matching and pooling Datasets by their assay's rules."""
