"""This package has the one training loop, the learner that it trains, and what it shows to parts."""
