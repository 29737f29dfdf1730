"""Answers on GitHub: a comment on the issue or pull request or, for a branch that has neither, on its commit."""

from collections.abc import Mapping

from heal.ci.forge import Request
from heal.ci.github import GitHubForge, explained
from heal.ci.pipeline import Pipeline, Platform
from heal.ci.wording import block
from heal.service.channels.github_access import github_token
from heal.service.channels.wording import fingerprint, heading, link, render
from heal.service.configuration import Configuration
from heal.service.messages import Answer, Thread

MARKER = "<!-- heal"
# Fences and indentation can triple a text, and a comment holds 65,536 characters.
_LONGEST_SUMMARY, _LONGEST_REPORT = 3000, 18_000


class _Commenter(GitHubForge):
    def on_topic(self, number: int, marker: str, body: str) -> None:
        topic = Request(number, url="", branch="", head="", is_open=True)
        if not self.own_comment(topic, marker):
            self.write_comment(topic, None, body)

    @explained()
    def on_commit(self, commit: str, marker: str, body: str) -> None:
        comments = self._pages(self._rest.repos.list_comments_for_commit, commit_sha=commit)
        if not any(each["user"] and each["body"].startswith(marker) and self._is_me(each["user"]) for each in comments):
            self._rest.repos.create_commit_comment(self._owner, self._name, commit, body=body)


def reply(configuration: Configuration, thread: Thread, reply_to: Mapping[str, str], answer: Answer) -> None:
    repository, marker = reply_to["repository"], f"{MARKER} answer {fingerprint(thread, answer)} -->"
    texts = (answer.summary, _LONGEST_SUMMARY, "text"), (answer.report, _LONGEST_REPORT, "markdown")
    blocks = [block(text.replace("\r\n", "\n"), most, language) for text, most, language in texts if text]
    body = render("comment.md", marker=marker, heading=heading(answer), link=link(answer), blocks=blocks)
    token = github_token(configuration, thread.tenant, repository)
    commenter = _Commenter(Pipeline(Platform.GITHUB, api=configuration.github.api, repository=repository, token=token))
    if "number" in reply_to:
        commenter.on_topic(int(reply_to["number"]), marker, body)
    else:
        commenter.on_commit(reply_to["commit"], marker, body)
