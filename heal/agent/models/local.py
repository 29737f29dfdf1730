"""The embedded model: a hub model or a folder, run in this process by mistral.rs, with no key and no server."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, cast

from heal.agent.models.background import in_background
from heal.agent.models.chat import ContextOverflow, ModelRefused, ModelUnavailable, Profile, Reply, Request, Usage
from heal.agent.models.checkpoint import Checkpoint, obtain

if TYPE_CHECKING:
    from mistralrs import ChatCompletionChunkResponse, Runner

DEFAULT_SOURCE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
# Every run quantises anew. Q4K reads faster, but takes longer to make than that saves in a few calls.
_QUANTISATION = "Q8_0"
# A CPU reads a longer prompt for minutes, whatever the model could take.
_MAX_WINDOW = 8192
# The engine can only stream chats, and cannot continue a reply. So it gets a finished prompt, to pass through.
_VERBATIM_TEMPLATE = "{{ messages[0]['content'] }}"


class LocalModel:
    def __init__(self, source: str | None, announce: Callable[[str], None]) -> None:
        """`source` is a hub id or a folder. `announce` is told of a download or a long wait before it starts."""
        if find_spec("mistralrs") is None:
            raise ModelRefused(
                "The embedded model needs the `local` extra: install `heal[local]`, or name another with --model."
            )
        self._source = source or DEFAULT_SOURCE
        self._announce = announce
        self._obtained: Future[Checkpoint] | None = None

    @property
    def profile(self) -> Profile:
        window = min(self._checkpoint().result().window, _MAX_WINDOW)
        return Profile(self._source, "local", window, window // 4, False, input_price=0.0, output_price=0.0)

    def warm_up(self) -> None:
        """Only downloads. Loading holds the interpreter's lock, so in the background it would stall every thread."""
        self._checkpoint()

    def complete(self, request: Request) -> Reply:
        deadline = time.monotonic() + request.timeout
        try:
            checkpoint = self._checkpoint().result(request.timeout)
            prompt, runner = checkpoint.prompt(request.messages) + request.prefill, self._runner
            room = self.profile.window - len(runner.tokenize_text(prompt, True, None))
            if room < 1:
                raise ContextOverflow(f"The prompt does not fit the {self.profile.window} tokens of {self._source}.")
            reply = in_background(lambda: self._generate(prompt, request, min(room, request.max_tokens), deadline))
            return reply.result(deadline - time.monotonic())
        except TimeoutError as error:
            raise ModelUnavailable(f"{self._source} did not answer within {request.timeout:g} s.") from error
        except ValueError as error:
            raise ModelUnavailable(f"{self._source} failed: {_first_line(error)}") from error

    def _checkpoint(self) -> Future[Checkpoint]:
        if self._obtained is None:
            self._obtained = in_background(lambda: obtain(self._source, self._announce))
        return self._obtained

    @cached_property
    def _runner(self) -> "Runner":
        os.environ["RUST_LOG"] = "off"  # The engine logs to stdout, which belongs to --json.
        from mistralrs import Runner, Which

        self._announce(f"Loading {self._source}.")
        with tempfile.TemporaryDirectory(prefix="heal-") as folder:
            template = Path(folder, "verbatim.jinja")
            template.write_text(_VERBATIM_TEMPLATE, encoding="utf-8")
            plain = cast("Callable[..., Which]", Which.Plain)  # Its stub makes it a member of an enum.
            which = plain(model_id=str(self._checkpoint().result().folder))
            try:
                return Runner(which, in_situ_quant=_QUANTISATION, jinja_explicit=str(template), token_source="none")
            except ValueError as error:
                raise ModelRefused(f"{self._source} cannot be loaded: {_first_line(error)}") from error

    def _generate(self, prompt: str, request: Request, max_tokens: int, deadline: float) -> Reply:
        from mistralrs import ChatCompletionRequest

        start, first_token, text = time.monotonic(), None, ""
        asked = ChatCompletionRequest(
            messages=[{"role": "user", "content": prompt}],
            model="default",
            max_tokens=max_tokens,
            temperature=request.temperature or 0.0,
            # Without a floor, a warm small model picks a nonsense token every few lines.
            min_p=0.05,
            stop_seqs=list(request.stop) or None,
            stream=True,
            logprobs=True,
            top_logprobs=1,
        )
        for chunk in cast("Iterator[ChatCompletionChunkResponse]", self._runner.send_chat_completion_request(asked)):
            if time.monotonic() > deadline:
                break  # Dropping the stream is what stops the engine.
            [choice] = chunk.choices
            piece = choice.delta.content or ""
            if choice.logprobs and not text.strip():
                # The engine trims the start of a reply, which after a prefill is the indentation. The token has it.
                token = choice.logprobs.token
                piece = token.removesuffix(token.lstrip()) + piece.lstrip()
            text += piece
            first_token = first_token or time.monotonic() - start
            if chunk.usage:
                for stop in request.stop:
                    text = text.partition(stop)[0]
                return Reply(
                    request.prefill + text,
                    finish_reason="length" if choice.finish_reason == "length" else "stop",
                    usage=Usage(chunk.usage.prompt_tokens, chunk.usage.completion_tokens, dollars=0.0),
                    id=chunk.id,
                    model=self._source,
                    first_token_seconds=first_token,
                )
        raise TimeoutError


def _first_line(error: Exception) -> str:
    """The engine's errors go on with a Rust backtrace."""
    return str(error).partition("\n")[0]
