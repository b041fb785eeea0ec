"""Names the checkpoints within a study's storage. It stands apart because the driver needs it without torch."""

FIRST_TASKS = "first-tasks"
TRIALS = "trials"
# The checkpoint of a task without epochs stays only if the method stores no more than this.
SMALL_STATE_BYTES = 2**24


def trial_folder(key: str) -> str:
    """Returns the folder that holds all checkpoints of the trial with this key."""
    return f"{TRIALS}/{key}"


def task_checkpoint(key: str, number: int) -> str:
    """Returns the name of the checkpoint that a trial writes after task `number`, counting from 1."""
    return f"{trial_folder(key)}/task-{number:04}.pt"


def first_task_checkpoint(first_task_key: str) -> str:
    """Returns the name of the checkpoint after the first task's last epoch, which belongs to no single trial."""
    return f"{FIRST_TASKS}/{first_task_key}.pt"
