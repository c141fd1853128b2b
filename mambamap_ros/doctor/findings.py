"""What is wrong, and what to do about it."""

from typing import NamedTuple


class Finding(NamedTuple):
    serious: bool
    """Whether it stops the maps, or spoils most of them."""
    problem: str
    fix: str

    @classmethod
    def of(cls, message: str, serious: bool, extent: str = "") -> "Finding":
        """From one of the package's messages, which read `problem; fix`."""
        problem, _, fix = message.partition("; ")
        return cls(serious, f"{problem} ({extent})" if extent else problem, fix)

    def __str__(self) -> str:
        return f"{'ERROR  ' if self.serious else 'warning'} {self.problem}" + f"\n   fix: {self.fix}" * bool(self.fix)
