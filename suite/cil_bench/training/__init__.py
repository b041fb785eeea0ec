"""The one training loop, and what it shows to parts."""
