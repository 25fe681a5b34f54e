"""Several user turns on one history. Many pairing bugs show only in the turn after the one that caused them."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from stopreason.strategies.crashes import is_accident
from stopreason.strategies.write_up import source_of


def conversation(start: Callable[[], Callable[[str], Any]], *prompts: str) -> Callable[[], Any]:
    """An agent for `fuzz` that sends each prompt in turn: `conversation(lambda: Chat().send, "Hi", "And then?")`.

    `start` makes a fresh history and returns the function, sync or async, that takes a user's message. As a user
    would, it goes on after a turn that raises; the first such exception is raised at the end.
    """
    prompts = prompts or ("Hello.", "Please go on.")

    def converse() -> Any:
        send, remaining = start(), iter(prompts)
        answers: list[Any] = []
        errors: list[Exception] = []
        for prompt in remaining:
            with _Surviving(errors):
                answer = send(prompt)
                if inspect.isawaitable(answer):
                    return _finish_async(answer, send, remaining, errors)
                answers.append(list(answer) if inspect.isgenerator(answer) else answer)
        return _result(answers, errors)

    written = ", ".join([source_of(start), *map(repr, prompts)])
    vars(converse).update(source=f"conversation({written})", user_turns=len(prompts))
    return converse


async def _finish_async(
    first: Awaitable[Any], send: Callable[[str], Any], remaining: Iterator[str], errors: list[Exception]
) -> list[Any]:
    answers = []
    with _Surviving(errors):
        answers.append(await first)
    for prompt in remaining:
        with _Surviving(errors):
            answers.append(await send(prompt))
    return _result(answers, errors)


def _result(answers: list[Any], errors: list[Exception]) -> list[Any]:
    if errors:
        raise errors[0]
    return answers


class _Surviving:
    """An accident is let through at once, so that it is judged against the reply that caused it."""

    def __init__(self, errors: list[Exception]) -> None:
        self._errors = errors

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, Exception) or is_accident(error):
            return False
        self._errors.append(error)
        return True
