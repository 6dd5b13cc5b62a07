"""Numbers and lists in sentences."""

from collections.abc import Sequence


def counted(number: int, singular: str, plural: str = "") -> str:
    """Such as '1 task' or '1,200 tasks'."""
    if number == 1:
        return f"1 {singular}"
    return f"{number:,} {plural or singular + 's'}"


def listed(items: Sequence[str]) -> str:
    """Such as 'a, b and c'."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def file_size(size: int) -> str:
    """Such as '269 MB' or '16.1 GB'."""
    if size >= 10**9:
        return f"{size / 10**9:,.1f} GB"
    return f"{max(1, round(size / 10**6))} MB"


def span(least: float, most: float) -> str:
    """Such as '0.48 to 0.52', or one number where they round alike."""
    ends = [f"{end:,}" if isinstance(end, int) else f"{float(f'{end:.3g}'):g}" for end in (least, most)]
    return " to ".join(dict.fromkeys(ends))
