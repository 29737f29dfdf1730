"""Builds and checks JSON by a platform's published shapes."""

import types
import typing
from datetime import datetime

from pydantic import BaseModel

_PLAIN = {str: "x", int: 1, float: 1.0, bool: False, datetime: "2026-01-01T00:00:00Z", list: [], dict: {}}


def shaped(model, **given):
    """An object that `model` accepts: what is given, and a filler for each other field that it requires."""
    value = _filled(model, given)
    model.model_validate(value)
    return value


def check(model, body):
    fields = {field.alias or name for name, field in model.model_fields.items()}
    assert set(body) <= fields, f"{model.__name__} has no {set(body) - fields}"
    model.model_validate(body)


def _filled(model, given):
    model.model_rebuild()
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    assert set(given) <= set(fields), f"{model.__name__} has no {set(given) - set(fields)}"
    value = {name: _filler(field.annotation) for name, field in fields.items() if field.is_required()}
    for name, item in given.items():
        models = [kind for kind in _kinds(fields[name].annotation) if _is_model(kind)]
        value[name] = _filled(models[0], item) if models and isinstance(item, dict) else item
    return value


def _filler(annotation):
    kinds = _kinds(annotation)
    if type(None) in kinds:
        return None
    if typing.get_origin(kinds[0]) is typing.Literal:
        return typing.get_args(kinds[0])[0]
    return _filled(kinds[0], {}) if _is_model(kinds[0]) else _PLAIN[typing.get_origin(kinds[0]) or kinds[0]]


def _kinds(annotation):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _kinds(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return [kind for argument in arguments for kind in _kinds(argument)]
    return [annotation]


def _is_model(kind):
    return isinstance(kind, type) and issubclass(kind, BaseModel)
