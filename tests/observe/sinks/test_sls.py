import base64
import hashlib
import hmac
import json

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

LOGSTORE = {"HEAL_SLS_PROJECT": "team", "HEAL_SLS_LOGSTORE": "agents"}


def fields(message, number):
    return [field.data for field in UnknownFieldSet(Empty.FromString(message)) if field.field_number == number]


def test_without_a_key_events_go_by_webtracking(log, receiver):
    log.add(event := log.event())
    log.export(HEAL_SLS_ENDPOINT=receiver.url, **LOGSTORE)
    [request] = receiver.accepted
    assert (request.path, request.headers["host"]) == ("/logstores/agents/track", "team.127.0.0.1")
    assert request.headers["x-log-bodyrawsize"] == str(len(request.body))
    assert json.loads(request.body)["__logs__"] == [event]


def test_with_a_key_events_go_as_a_signed_log_group(log, receiver):
    log.add(event := log.event(git__branch="修复" * 100))
    key = {"HEAL_SLS_ACCESS_KEY_ID": "id", "HEAL_SLS_ACCESS_KEY_SECRET": "secret", "HEAL_SLS_SECURITY_TOKEN": "sts"}
    log.export(HEAL_SLS_ENDPOINT=receiver.url, **LOGSTORE, **key)
    [request] = receiver.accepted
    [entry] = fields(request.body, 1)
    assert {fields(pair, 1)[0].decode(): fields(pair, 2)[0].decode() for pair in fields(entry, 2)} == event
    signed = (
        f"POST\n{hashlib.md5(request.body).hexdigest().upper()}\napplication/x-protobuf\n{request.headers['date']}\n"
        f"x-acs-security-token:sts\nx-log-apiversion:0.6.0\nx-log-bodyrawsize:{len(request.body)}\n"
        "x-log-signaturemethod:hmac-sha1\n/logstores/agents/shards/lb"
    )
    signature = base64.b64encode(hmac.digest(b"secret", signed.encode(), "sha1")).decode()
    assert request.headers["authorization"] == f"LOG id:{signature}"
