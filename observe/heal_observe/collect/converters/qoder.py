"""The tokens in the database of Qoder's IDE. Its messages are encrypted."""

from heal_observe.collect.scribe import Scribe, nanoseconds
from heal_observe.store.columns import Row, parse_json


def convert_message(row: Row, scribe: Scribe) -> None:
    if not row["token_info"] or not (tokens := parse_json(row["token_info"])):
        return
    scribe.session(row["session_id"])
    if scribe.thread.notes.get("request") != row["request_id"]:
        scribe.thread.notes["request"] = row["request_id"]
        scribe.close_reply()
        scribe.next_turn()
    scribe.reply(f"{row['session_id']}:{row['id']}", nanoseconds(row["gmt_create"]))
    scribe.usage(tokens["prompt_tokens"], tokens.get("completion_tokens"), tokens.get("cached_tokens"))
