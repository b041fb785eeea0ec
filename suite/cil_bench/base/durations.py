"""Lengths of time, as they are shown."""


def clock_time(seconds: float) -> str:
    """Hours, minutes and seconds, as in 26:05:00."""
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
