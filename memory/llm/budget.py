"""How a request's tokens are shared out."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Budget:
    """The tokens that each part of a prompt may take, as shares of a total.

    The shares leave slack, so that turns can pile up during a compaction and none has to be dropped.
    """

    total: int

    @property
    def summaries(self) -> int:
        return self.total * 12 // 100

    @property
    def one_summary(self) -> int:
        return min(max(self.summaries // 5, 48), 400)

    @property
    def earlier_conversations(self) -> int:
        """It is in every prompt, so it grows only slowly with the total."""
        return min(self.total // 12, 320 + self.total // 100)

    @property
    def owed(self) -> int:
        return min(self.total // 16, 200 + self.total // 100)

    @property
    def key_info(self) -> int:
        return self.total * 15 // 100

    @property
    def recall(self) -> int:
        """The most that recall takes, when there is room. Only a wide question gets this much."""
        return self.total // 2

    @property
    def recall_floor(self) -> int:
        """The least that recall gets, even if old turns must be dropped: it is how they come back."""
        return min(self.total * 12 // 100, 1000)

    @property
    def documents(self) -> int:
        """The least that document sections get, even if old turns must be dropped."""
        return self.total * 25 // 100

    @property
    def files(self) -> int:
        """The most that the names, outlines and whole texts of attached files take."""
        return self.total * 35 // 100

    @property
    def pictures(self) -> int:
        """The most that pictures take, unless those of one message need more even at their smallest."""
        return self.total * 40 // 100

    def each_picture(self, count: int) -> int:
        """Return the tokens that each of a message's `count` pictures is scaled down to."""
        return min(self.total // 4, self.pictures // count)

    @property
    def high_water(self) -> int:
        """The size of the verbatim turns above which a compaction starts."""
        return self.total * 48 // 100

    @property
    def low_water(self) -> int:
        """The size to which a compaction brings the verbatim turns down."""
        return self.total * 14 // 100

    @property
    def one_message(self) -> int:
        """The most that an earlier message takes. A longer one appears without its middle."""
        return self.total * 40 // 100
