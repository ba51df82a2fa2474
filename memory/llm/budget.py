"""How a request's tokens are shared out."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Budget:
    """The shares leave slack, so that turns can pile up during a compaction and none has to leave."""

    total: int

    @property
    def summaries(self) -> int:
        return self.total * 12 // 100

    @property
    def one_summary(self) -> int:
        return min(max(self.summaries // 5, 48), 400)

    @property
    def key_info(self) -> int:
        return self.total * 15 // 100

    @property
    def recall(self) -> int:
        """The most that recall takes, when there is room."""
        return min(self.total // 2, 1500)

    @property
    def recall_floor(self) -> int:
        """Recall gets this much even if old turns must leave, as it is their way back in."""
        return min(self.total * 12 // 100, 1000)

    @property
    def documents(self) -> int:
        """Sections get this much even if old turns must leave, and more when there is room."""
        return self.total * 25 // 100

    @property
    def high_water(self) -> int:
        """Verbatim turns are compacted once they take this much..."""
        return self.total * 48 // 100

    @property
    def low_water(self) -> int:
        """...until they take no more than this."""
        return self.total * 14 // 100

    @property
    def one_message(self) -> int:
        """An earlier message that is longer appears without its middle."""
        return self.total * 40 // 100
