"""The fitted model, what it asks of new samples, and its file."""
