"""A run's headline figures, and counts and times as people read them."""

from __future__ import annotations

from stages.model.record import RunRecord, Written


def totals(record: RunRecord) -> dict[str, int]:
    """Rows over the whole run. What an earlier attempt published counts as the run's."""
    sources = {name for name, stage in record.stages.items() if not stage.inputs}
    targets = (record.published_earlier | record.targets).values()
    return {
        "read": sum(count for link, count in record.links.items() if link.partition(".")[0] in sources),
        "rejected": sum(count for link, count in record.links.items() if link.endswith(".rejects")),
        "inserted": sum(target.inserted for target in targets),
        "updated": sum(target.updated for target in targets),
        "deleted": sum(target.deleted for target in targets),
    }


def number(value: float | None, digits: int = 10) -> str:
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int) else f"{value:,.{digits}g}"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def written(counts: Written) -> list[str]:
    return [f"{count:,} {what}" for what, count in counts.model_dump().items() if count] or ["no change"]
