"""Lengths of time, as they are shown."""


def clock_time(seconds: float) -> str:
    """Hours, minutes and seconds, as in 26:05:00."""
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def counted(count: int, thing: str, plural: str = "") -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {plural or thing + 's'}"
