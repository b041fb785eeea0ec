"""Hyperparameter search whose choices depend on validation scores alone, never on timing."""
