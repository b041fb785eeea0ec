"""Searches hyperparameters. Its choices depend on validation scores alone, never on timing."""
