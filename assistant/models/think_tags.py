"""Separating a reply from the `<think>` text that some servers leave in it."""

from typing import Literal

OPENING, CLOSING = "<think>", "</think>"


class ThinkTags:
    """Splits streamed text into thinking and reply, wherever the pieces break.

    Only a reply's start can be thinking: a later `<think>` is text. Some chat templates write the
    opening tag themselves, so that the reply shows only the closing one. White space before the reply
    is dropped.
    """

    def __init__(self, *, may_lack_opening: bool, starts_inside: bool = False) -> None:
        self.thinking = ""
        self.lacked_opening = False
        """Whether a closing tag came alone. Text that had been released by then was thinking too."""
        self._state: Literal["start", "inside", "reply"] = "inside" if starts_inside else "start"
        self._is_assumed = starts_inside
        self._may_lack_opening = may_lack_opening
        self._held = ""
        self._released = ""

    @property
    def unshown(self) -> str:
        """All that was written and not released."""
        return self.thinking + self._held

    def feed(self, piece: str) -> str:
        """Take in a piece, and return the text that is now known to be reply."""
        if self._state == "reply" and not self._may_lack_opening:
            return piece
        self._held += piece
        while True:
            if self._state == "inside":
                if (at := self._held.find(CLOSING, max(len(self._held) - len(piece) - len(CLOSING), 0))) < 0:
                    return ""
                self._close(at)
            elif self._state == "reply":
                if (text := self._release()) is not None:
                    return text
            elif (start := self._held.lstrip()).startswith(OPENING):
                self._state, self._held = "inside", start.removeprefix(OPENING)
            elif OPENING.startswith(start):
                return ""
            else:
                self._state, self._held = "reply", start

    def end(self, *, cut_off: bool) -> str:
        """Return the reply's last text, which was held back in case a tag followed."""
        held, self._held = self._held, ""
        if self._state == "inside" and (cut_off or not self._is_assumed):
            self.thinking += held
            return ""
        return held if self._state == "reply" else held.lstrip()

    def _close(self, at: int) -> None:
        self.thinking += self._held[:at]
        self._held = self._held[at + len(CLOSING) :]
        self.lacked_opening |= self._is_assumed
        self._state = "start"
        self._is_assumed = self._may_lack_opening = False

    def _release(self) -> str | None:
        """Release the held text, but for a possible start of a closing tag. None if it holds a whole one."""
        if self._may_lack_opening and (at := self._held.find(CLOSING)) >= 0:
            before = self._released + self._held[:at]
            # A reply about these tags shows both of them, or sets them as code.
            if OPENING not in before and before.count("`") % 2 == 0:
                self.thinking, self._is_assumed = self._released, True
                self._close(at)
                return None
            self._may_lack_opening = False
        start = self._held.rfind("<")
        is_undecided = self._may_lack_opening and start >= 0 and CLOSING.startswith(self._held[start:])
        end = start if is_undecided else len(self._held)
        text, self._held = self._held[:end], self._held[end:]
        self._released += text
        return text
