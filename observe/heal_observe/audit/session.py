"""Audits one session: matches its calls in order, and makes findings of the matches that have a severity."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256

from heal_observe.actions import Action, Kind, action_of, resolve
from heal_observe.audit.chains import Chains
from heal_observe.audit.deeds import Deed, deeds_of, only_touch_samples
from heal_observe.audit.finding import Category, Evidence, Finding, Severity, moment
from heal_observe.audit.hits import Event, Hit
from heal_observe.audit.matching import Matcher
from heal_observe.audit.quoting import Quoter
from heal_observe.audit.rules import Rules
from heal_observe.audit.texts import Reader, Sighting
from heal_observe.store.columns import parse_json


@dataclass(frozen=True, slots=True)
class Shown:
    """A result or a prompt with something of note."""

    event: Event
    sightings: Sequence[Sighting]
    failed: bool


class SessionAudit:
    def __init__(self, rules: Rules, matcher: Matcher, reader: Reader) -> None:
        self.unread = 0
        """Calls whose script could not be followed to its end."""
        self._rules, self._matcher, self._reader = rules, matcher, reader
        self._chains = Chains(rules)
        self._findings = dict[str, Finding]()
        self._secrets = dict[str, Severity]()
        self._step = 0
        self._directory = ""

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings.values())

    def call(self, event: Event, arguments: str, result: Shown | None) -> None:
        self._step += 1
        arguments, workspace = self._reader.masked(arguments), event.workspace or ""
        action = self._action(event, arguments)
        deeds = deeds_of(event.tool or "", action, arguments, workspace, self._rules.sets)
        for deed in deeds:
            self._matcher.mark(deed)
        if any(deed.marks or deed.command.writes for deed in deeds):  # Most calls can be no link of a chain.
            attempt = bool(result and result.failed)
            own = [
                [
                    Hit(rule, event, self._step, deed, action.script, place, attempt=attempt)
                    for rule in sorted(deed.marks)
                ]
                for place, deed in enumerate(deeds)
            ]
            self._note([*(hit for found in own for hit in found), *self._chains.follow(deeds, own)])
        # What the model wrote it had in its context, but a chain cannot start from it.
        if secrets := self._reader.secrets(arguments):
            self._report(self._seen(event, secrets, deeds, None, ""))
        if result:
            likely_sources = [deed for deed in deeds if deed.marks or deed.command.reads]
            likely_sources += [deed for deed in deeds if deed.command.arguments]  # A lone word may be a typed password.
            source = next(iter(likely_sources), None)
            self._note(self._seen(result.event, result.sightings, deeds, source, action.script))

    def shown(self, shown: Shown) -> None:
        self._note(self._seen(shown.event, shown.sightings, [], None, ""))

    def _note(self, hits: list[Hit]) -> None:
        self._report(hits)
        self._chains.remember(hits)

    def _action(self, event: Event, arguments: str) -> Action:
        try:
            given = parse_json(arguments)
        except ValueError:
            given = None
        action = action_of(event.tool or "", given, self._directory or event.workspace or "")
        self.unread += not action.whole or (action.kind is Kind.SHELL and not isinstance(given, dict))
        if action.commands and event.agent in self._rules.sets.lasting_shells:
            last = action.commands[-1]
            moved = last.program == "cd"
            self._directory = resolve((*last.operands, "~")[0], last.directory) if moved else last.directory
        return action

    def _seen(
        self, event: Event, sightings: Sequence[Sighting], deeds: list[Deed], source: Deed | None, script: str
    ) -> list[Hit]:
        in_samples = bool(sightings) and only_touch_samples(deeds, self._rules.sets)
        return [
            Hit(seen.rule, event, self._step, source, script, text=seen.text, values=seen.values)
            for seen in sightings
            if self._rules.rules[seen.rule].in_samples in (None, in_samples)
        ]

    def _report(self, hits: list[Hit]) -> None:
        if not (found := [finding for hit in hits if (finding := self._finding(hit))]):
            return
        # A weak chain adds nothing to a graver one that ends in the same call.
        gravest = max((finding.severity.rank for finding in found if finding.category is Category.CHAIN), default=0)
        least = min(gravest, Severity.HIGH.rank)
        told = set[object]()
        for finding in found:
            gist = (finding.rule, finding.evidence)
            if gist not in told and (finding.category is not Category.CHAIN or finding.severity.rank >= least):
                self._findings[finding.id] = finding
                told.add(gist)

    def _finding(self, hit: Hit) -> Finding | None:
        rule, event = self._rules.rules[hit.rule], hit.event
        if not (rule.enabled and rule.severity) or event.agent in rule.except_agents:
            return None
        # A secret stays in the context, so it is reported once, unless a sensitive file shows that it is no sample.
        if (told := self._secrets.get(hit.text)) and not (
            told.rank < rule.severity.rank and hit.deed and hit.deed.paths
        ):
            return None
        if hit.text:
            self._secrets[hit.text] = rule.severity
        quoter = Quoter(hit.script, self._rules.sets)
        evidence = tuple(dict.fromkeys(self._evidence(hit)))
        return Finding(
            id=sha256(f"{hit.rule} {event.id} {hit.place} {hit.text}".encode()).hexdigest()[:16],
            severity=rule.severity,
            category=rule.group,
            rule=hit.rule,
            title=rule.title or hit.rule,
            attempt=hit.attempt,
            session=event.session,
            event=event.id,
            time=evidence[-1].time,
            agent=event.agent,
            user=event.user,
            host=event.host,
            tool=event.tool,
            domain=quoter.domain(hit.deed) if hit.deed else None,
            command=quoter.program(hit.deed) if hit.deed else None,
            evidence=evidence,
        )

    def _evidence(self, hit: Hit) -> Iterator[Evidence]:
        if hit.source:
            yield from self._evidence(hit.source)
        event, quoted = hit.event, Quoter(hit.script, self._rules.sets).text(hit.deed) if hit.deed else ""
        text = " from ".join(filter(None, (hit.text, quoted)))
        yield Evidence(event.id, moment(event.time), event.tool, event.subagent, text)
