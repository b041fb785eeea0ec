"""Where checkpoints lie within a study's storage. The driver needs this without torch."""

FIRST_TASKS = "first-tasks"
TRIALS = "trials"


def trial_folder(key: str) -> str:
    return f"{TRIALS}/{key}"


def task_checkpoint(key: str, number: int) -> str:
    return f"{trial_folder(key)}/task-{number:04}.pt"
