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
        self.lacked_opening = False
        """Whether a closing tag came alone. Text that had been released by then was thinking too."""
        self._state: Literal["start", "inside", "reply"] = "inside" if starts_inside else "start"
        self._is_assumed_inside = starts_inside
        self._may_lack_opening = may_lack_opening
        self._thoughts: list[str] = []
        self._released: list[str] = []
        self._held = ""
        """The end of the text so far, where it could be the start of a tag."""

    @property
    def thinking(self) -> str:
        return "".join(self._thoughts).strip()

    def feed(self, piece: str) -> str:
        """Read the next piece of the stream, and return the text that is now known to be reply."""
        text, self._held = self._held + piece, ""
        while text:
            if self._state == "reply" and not (self._may_lack_opening and "<" in text):
                self._released.append(text)
                return text
            if self._state == "start":
                text = self._begin(text.lstrip())
            elif CLOSING in text:
                text = self._close(text)
            else:
                return self._pass_on(text)
        return ""

    def end(self, *, cut_off: bool) -> str:
        """Return the reply's last text, which was held back in case a tag followed."""
        held, self._held = self._held, ""
        if self._state != "inside":
            return held
        self._thoughts.append(held)
        if cut_off or not self._is_assumed_inside:
            return ""
        reply, self._thoughts = self.thinking, []  # No closing tag came, so this was no thinking after all.
        return reply

    def _begin(self, text: str) -> str:
        """Decide whether thinking or the reply comes next, and return the text that belongs to it."""
        if text.startswith(OPENING):
            self._state = "inside"
            return text.removeprefix(OPENING)
        if OPENING.startswith(text):
            self._held = text
            return ""
        self._state = "reply"
        return text

    def _close(self, text: str) -> str:
        """End the thinking at the text's closing tag, and return what is left to read."""
        before, _, after = text.partition(CLOSING)
        self._may_lack_opening = False
        if self._state == "reply":
            before = "".join(self._released) + before
            # A reply about these tags shows both of them, or sets them as code.
            if OPENING in before or before.count("`") % 2:
                return text
        self.lacked_opening |= self._state == "reply" or self._is_assumed_inside
        self._thoughts.append(before)
        self._state, self._is_assumed_inside = "start", False
        return after

    def _pass_on(self, text: str) -> str:
        """Add text to the thinking or the reply, holding back what may be the start of a closing tag."""
        start = text.rfind("<")
        if start >= 0 and CLOSING.startswith(text[start:]):
            text, self._held = text[:start], text[start:]
        (self._thoughts if self._state == "inside" else self._released).append(text)
        return "" if self._state == "inside" else text
