"""Turns YAML into checked, plain descriptions of methods and trials. The keys of a spec are in `schema.py`.

Nothing here imports torch.
"""
