"""Numbers in sentences."""


def counted(number: int, singular: str, plural: str = "") -> str:
    """Such as '1 task' or '1,200 tasks'."""
    if number == 1:
        return f"1 {singular}"
    return f"{number:,} {plural or singular + 's'}"
