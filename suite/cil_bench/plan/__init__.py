"""From a spec to the settings, methods and trials that it asks for, and their keys. It needs no torch."""
