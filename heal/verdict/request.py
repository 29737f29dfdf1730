"""Whether a request can be met by tests alone, as far as its words show. In doubt it cannot."""

import re

from heal.workspace.tree import Tree

_ABOUT_TESTS = re.compile(
    r"(?i)(?<![a-z])((py|doc|unit)?test(s|ed|ing|cases?)?|cover(age)?)(?![a-z])|测试|測試|用例|单测"
)
_QUOTED = re.compile(r"^(`{3,}+).*?(^\1|\Z)", re.MULTILINE | re.DOTALL)
_NAMED_AS_CODE = re.compile(r"\b([A-Za-z_]\w*+)(?=\((?!s\)))|(?<=`)([A-Za-z_]\w*)(?=`)", re.ASCII)
_CLAUSE_END = re.compile(
    r"(?i)[.,;!?]\s|[\n&\uff0c\uff1b。、]|\b(?:and|then|but|plus|with|as well as)\b|并且?|然后|以及|和"
)
_ORDER = re.compile(
    r"(?i)\W*((please|also|now|just|(can|could|would) you)\W+)*"
    r"(add|allow|change|create|delete|drop|extend|fix|give|handle|implement|make|move|raise|refactor|reject|remove"
    r"|rename|replace|return|support|update|use|write)\b"
    r"|.*(添加|增加|新增|实现|修改|改成|删除|支持|修复)"
)
_SECOND_OBJECT = re.compile(r"(?i)\b(and|plus)\s+(?=an?\s)")


def asks_only_for_tests(request: str, tree: Tree) -> bool:
    """Each of its orders speaks of tests, and it names no code that is yet to be written."""
    words = _SECOND_OBJECT.sub("and add ", _QUOTED.sub("", request))
    names = {called or quoted for called, quoted in _NAMED_AS_CODE.findall(words)}
    for path in (path for path in tree.paths if names and path.endswith(".py")):
        names = {name for name in names if name not in tree.text(path)}
    orders = filter(_ORDER.match, _CLAUSE_END.split(words))
    return all(map(_ABOUT_TESTS.search, [words, *orders])) and not names
