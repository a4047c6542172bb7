"""What one run showed, and how runs compare."""

from dataclasses import dataclass, field

TOLERANCE = 0.01


@dataclass
class Run:
    solver: str
    limit: float
    status: str
    seconds: float
    value: float | None = None  # None without a legal layout that is free of the earlier objectives
    bound: float = 0
    mib: int | None = None
    faults: list[str] = field(default_factory=list)

    def shows_none_exists(self) -> bool:
        return self.value is None and self.status in ("optimal", "infeasible")

    def gap(self) -> float:
        """A proof that no layout exists leaves no gap, and a run without a layout leaves all of it."""
        if self.value is None:
            return float(not self.shows_none_exists())
        return max(0, self.value - self.bound) / (self.value or 1)

    def time_to_proof(self) -> float:
        return self.limit if self.gap() else self.seconds

    def is_as_good_as(self, other: "Run") -> bool:
        if self.value is None:
            return self.shows_none_exists() or (other.value is None and not other.shows_none_exists())
        return (other.value is None or self.value <= other.value) and self.bound >= other.bound

    def contradicts(self, other: "Run") -> bool:
        """Whether one of the two has a layout that the other rules out."""
        return any(
            found.value is not None and (claim.shows_none_exists() or claim.bound > found.value + TOLERANCE)
            for found, claim in ((self, other), (other, self))
        )


@dataclass
class Row:
    instance: str
    objective: str
    checker: str
    ours: list[Run]  # by rising limit
    peers: list[Run]
