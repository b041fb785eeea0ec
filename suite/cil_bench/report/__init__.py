"""From records to tables, figures, the leaderboard and MLflow."""
