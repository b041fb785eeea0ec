"""Who trains what next: the searches, the coordinator and the executors."""
