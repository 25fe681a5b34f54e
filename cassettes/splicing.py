"""Requests that borrow from earlier ones, so that a growing history is held once and spelled out only when asked."""

from typing import Any

from stopreason.protocol.jsontext import JSON


class Spliced:
    """A list made of slices of other lists, spliced or plain. Each part is `(source, start, stop)`."""

    __slots__ = ("_items", "length", "parts")

    def __init__(self, parts: list[tuple[Spliced | list[Any], int, int]]) -> None:
        self.parts = parts
        self.length = sum([stop - start for _, start, stop in parts])
        self._items: list[Any] | None = None

    def __len__(self) -> int:
        return self.length

    def items(self) -> list[Any]:
        if self._items is None:
            items: list[Any] = []
            pending = self.parts[::-1]  # a stack, as the chain of sources is as long as the conversation
            while pending:
                source, start, stop = pending.pop()
                if isinstance(source, list):
                    items += source[start:stop]
                elif source._items is not None:
                    items += source._items[start:stop]
                else:
                    end = source.length
                    for inner, low, high in reversed(source.parts):
                        begin = end - (high - low)
                        if begin < stop and start < end:
                            pending.append((inner, low + max(start - begin, 0), high - max(end - stop, 0)))
                        end = begin
            self._items = items
        return self._items


class SplicedRequest(dict[str, Any]):
    """A request in which some lists are still `Spliced`."""

    __slots__ = ()

    def spelled_out(self) -> JSON:
        return {name: value.items() if type(value) is Spliced else value for name, value in self.items()}


def extended(history: Spliced | list[Any], added: list[Any]) -> Spliced:
    return Spliced([(history, 0, len(history)), (added, 0, len(added))])
