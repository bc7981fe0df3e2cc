"""What predictors of survival need: Cox's partial likelihood, concordance, and their base classes."""
