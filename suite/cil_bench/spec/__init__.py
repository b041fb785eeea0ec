"""YAML to checked, plain descriptions of trials. Nothing here imports torch."""
