"""What a worker keeps from a repository's code, from Temporal and from its store."""

import asyncio
import os
import time

from heal.ci.pipeline import Pipeline, Platform
from heal.service.archive import REPORT, SNAPSHOT, Archive, key_of
from heal.service.configuration import Configuration, SnapshotSettings
from heal.service.messages import Channel, Thread
from heal.service.turn.building import building_with, passwords_in
from heal.service.turn.checkout import Checkout
from heal_sandbox.index import index_access
from support.forges import git


def test_a_build_gets_the_machines_addresses_without_their_passwords(tmp_path, monkeypatch):
    (tmp_path / "client.pem").write_text("hunter2")
    index = "index-url = https://ci:hunter2@a.invalid/simple"
    more = "extra-index-url = https://hunter2@b.invalid\n  https://me@home:hunter2@c.invalid/@team"
    (tmp_path / "pip.conf").write_text(f"[global]\n{index}\n{more}\nclient-cert = {tmp_path}/client.pem")
    machine = {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "https_proxy": "ci:hunter2@proxy.invalid:3128"}
    monkeypatch.setattr(os, "environ", {**machine, "HOME": str(tmp_path)})
    own = {"PIP_PROXY": "http://shop:its-own-password@d.invalid"}
    with building_with(own):
        access = index_access()
    assert "hunter2" not in repr(access) and os.environ == {**machine, "HOME": str(tmp_path)}
    assert access.variables["PIP_INDEX_URL"] == "https://a.invalid/simple"
    assert access.variables["PIP_EXTRA_INDEX_URL"].split() == ["https://b.invalid", "https://c.invalid/@team"]
    assert own.items() <= access.variables.items() and [*passwords_in(own)] == ["its-own-password"]


def test_a_checkout_has_no_link_that_leads_out_of_it(tmp_path):
    root = tmp_path / "shop"
    (root / "src").mkdir(parents=True)
    for file in (root / "src/area.py", tmp_path / "private.py"):
        file.touch()
    inside = {"area.py": "src/area.py", "src/top": ".."}
    outside = {"a.py": "../private.py", "b": tmp_path, "c": "src/top/..", ".env": "a.py", "d": "new/../../private.py"}
    for name, target in (inside | outside).items():
        (root / name).symlink_to(target)
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        git(root, *command)
    Checkout(root, Pipeline(Platform.GITHUB)).reset(git(root, "rev-parse", "HEAD"))
    assert [name for name in inside | outside if (root / name).is_symlink()] == [*inside]


def test_a_secret_is_known_whatever_its_variable_is_called(monkeypatch):
    values = {"HOOK": "of-the-webhook", "CI": "of-the-pipeline", "SHOP": "of-the-model", "WHERE": "eu-central-1"}
    monkeypatch.setattr(os, "environ", values)
    shop = {"api-tokens-env": {"ci": "CI"}, "model-env": {"OPENAI_API_KEY": "SHOP", "AWS_REGION": "WHERE"}}
    configuration = Configuration.model_validate({"github": {"webhook-secret-env": "HOOK"}, "tenants": {"shop": shop}})
    assert set(configuration.secrets()) == {"of-the-webhook", "of-the-pipeline", "of-the-model"}


def test_old_snapshots_and_reports_expire_and_nothing_else(tmp_path):
    archive, thread = Archive(SnapshotSettings(location=str(tmp_path))), Thread("shop", Channel.API, "t")
    expired = {key_of(thread, 1, SNAPSHOT): 31, key_of(thread, 1, REPORT): 31}
    kept = {key_of(thread, 2, SNAPSHOT): 29, f"notes/{REPORT}": 31}

    async def fill_and_expire():
        for key, days in (expired | kept).items():
            await archive.put(key, b"")
            os.utime(tmp_path / key, (time.time() - days * 86_400,) * 2)
        await archive.expire()

    asyncio.run(fill_and_expire())
    assert {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")} == set(kept)
