"""What assays of continuous measurements share: matching by gene, the checks of samples, and adapting."""
