"""What `umbel deploy` writes and refuses, with nothing running."""

import io
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import flwr
import pytest
import yaml
from deploy.stack import compose_config, free_ports
from flwr.cli.build import build_fab_from_disk

import umbel
from umbel import deploy
from umbel.deploy.folders import TEMPLATES
from umbel.deploy.image import version_of_image
from umbel.errors import SettingsError
from umbel.exchange.privacy.keys import Keys
from umbel.exchange.privacy.policy import RunPolicy
from umbel.flower.launch import write_app
from umbel.flower.node import NodeConfig

pytestmark = pytest.mark.deployment
PROJECT = Path(__file__).parents[2]


def init(folder, *sites, host="fl.example.org", **options):
    deploy.init(host, sites, folder / "deployment", control_port=free_ports(1)[0], **options)
    return folder / "deployment"


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    root = tmp_path_factory.mktemp("three")
    return init(root, "north", "South", deploy.key("west", root / "own"))


def settings_of(site):
    return NodeConfig.of(tomllib.loads((site / "site.toml").read_text()))


def test_each_party_has_only_its_own_secrets_and_nobody_else_can_read_them(three):
    files = [path for path in three.rglob("*") if path.is_file()]
    secrets = [
        path
        for path in files
        if path.suffix != ".py"
        and (b"PRIVATE KEY" in path.read_bytes() or b"umbel-private" in path.read_bytes())
    ]
    assert {str(path.relative_to(three)) for path in secrets} == {
        "coordinator/tls/server.key",
        *(f"sites/{site}/keys/{key}.key" for site in ("north", "South") for key in ("node", "mask")),
    }
    assert len({path.read_bytes() for path in secrets}) == len(secrets)
    assert not any(path.stat().st_mode & 0o077 for path in secrets)


def test_site_toml_shows_every_key_of_the_policy_and_loosens_none(three):
    site = three / "sites" / "north"
    shown = re.findall(r"^(?:# )?([a-z-]+) = ", (site / "site.toml").read_text(), re.MULTILINE)
    assert {name.replace("_", "-") for name in RunPolicy.model_fields} <= set(shown)
    settings, usual = settings_of(site), RunPolicy()
    assert {name for name, value in usual if getattr(settings, name) != value} == {"key", "roster", "ledger"}
    assert settings.name == "north"


def test_git_sees_none_of_it(tmp_path):
    init(tmp_path, "north", deploy.key("west", tmp_path / "own"))
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    seen = subprocess.check_output(
        ["git", "ls-files", "--others", "--exclude-standard"], cwd=tmp_path, text=True
    )
    assert seen.split() == ["own/.gitignore", "own/west.pub"]


def test_compose_accepts_every_file_and_confines_every_service(three):
    for folder in (PROJECT, three / "coordinator", *(three / "sites").iterdir()):
        for name, service in compose_config(folder).items():
            assert not service["user"].startswith("0:") and service["read_only"] and "ports" not in service
            assert name in ("setup", "members") or (
                service["healthcheck"] and service["restart"] == "unless-stopped"
            )
            assert "--insecure" not in service["command"]
            if folder != PROJECT:
                mounted = [volume["source"] for volume in service["volumes"]]
                used = [*mounted, service.get("build", {"context": folder})["context"]]
                assert all(Path(path).is_relative_to(folder) and Path(path).exists() for path in used)
    volumes = compose_config(three / "sites" / "north")["supernode"]["volumes"]
    assert {volume["target"] for volume in volumes if not volume.get("read_only")} == {
        "/site/out",
        "/site/state",
    }
    assert "vllm" in compose_config(PROJECT, "--profile", "llm")


def test_the_one_host_example_runs_the_generated_commands(tmp_path):
    example = yaml.safe_load((PROJECT / "docker-compose.yml").read_text())["services"]
    _, *setup, _ = example["setup"]["command"]
    keys = []
    for _ in range(2):  # A second start keeps the keys.
        subprocess.run([sys.executable, *setup, tmp_path], check=True)
        keys.append((tmp_path / "sites/north/keys/node.key").read_bytes())
    assert keys[0] == keys[1]
    generated = {
        name: service["command"]
        for folder in ("coordinator", "sites/north")
        for name, service in yaml.safe_load((tmp_path / folder / "compose.yaml").read_text())[
            "services"
        ].items()
    }
    roles = {"superlink": "superlink", "members": "members", "proxy": "coordinator", "supernode": "north"}
    assert generated == {role: example[name]["command"] for role, name in roles.items()}
    assert umbel.load(tmp_path / "sites" / "west" / "data").num_nodes == 1000
    assert (PROJECT / "Dockerfile").read_text() == (TEMPLATES / "Dockerfile").read_text()


def test_a_run_in_a_folder_of_another_release_names_the_upgrade(tmp_path):
    project = (folder := init(tmp_path, "a")) / "coordinator/image/pyproject.toml"
    project.write_text(project.read_text().replace(umbel.__version__, "0.1.0", 1))
    with pytest.raises(umbel.UmbelError, match=r"of umbel 0\.1\.0, .* `umbel deploy upgrade`"):
        deploy.run(folder)
    deploy.upgrade(folder)
    assert version_of_image(project.parent) == umbel.__version__


def test_the_image_is_pinned_to_what_is_installed_here(three):
    pins = dict(
        line.split("==") for line in (three / "sites/north/image/constraints.txt").read_text().split()
    )
    assert pins["flwr"] == flwr.__version__ and {"numpy", "duckdb", "uvicorn"} <= pins.keys()
    assert not {"ray", "torch"} & pins.keys()


@pytest.mark.parametrize(("host", "listens"), [("localhost", "127.0.0.1:8443"), ("2001:db8::1", "[::]:8443")])
def test_the_proxy_is_public_only_for_a_public_host(host, listens, tmp_path):
    configuration = (init(tmp_path, "a", host=host) / "coordinator" / "nginx.conf").read_text()
    assert f"listen {listens} ssl;" in configuration
    assert ("0.0.0.0" in configuration) == (host != "localhost")


def test_masks_come_on_with_the_third_site_and_only_a_site_turns_its_own_off(tmp_path):
    folder = init(tmp_path, "a", "b")
    site = folder / "sites" / "a"
    assert settings_of(site).roster is None
    deploy.add("c", folder)
    settings = settings_of(site)
    keys = Keys.read(site / settings.key, site / settings.roster)
    assert (keys.site, sorted(keys.roster)) == ("a", ["a", "b", "c"])
    deploy.revoke("c", folder)
    assert settings_of(site) == settings
    assert " c\n" not in (site / "roster.pub").read_text()
    assert settings_of(init(tmp_path / "plain", "a", "b", "c", masks=False) / "sites" / "a").roster is None


@pytest.mark.parametrize(
    ("host", "sites", "message"),
    [
        ("https://fl.example.org", ["a"], "bare host name"),
        ("fl.example.org:8443", ["a"], "bare host name"),
        ("x; return 200", ["a"], "bare host name"),
        ("10.0.0.256", ["a"], "address"),
        ("h", ["a", "b c"], "cannot name a site"),
        ("h", ["a", "${HOME}"], "cannot name a site"),
        ("h", ["a", ".."], "cannot name a site"),
        ("h", ["a", "A"], "already a site"),
    ],
)
def test_bad_names_are_refused_and_nothing_is_left(host, sites, message, tmp_path):
    with pytest.raises(SettingsError, match=message):
        init(tmp_path, *sites, host=host)
    assert not any(tmp_path.iterdir())


def test_an_upgrade_at_the_coordinator_reaches_the_sites_beside_it_and_changes_no_key_or_setting(tmp_path):
    def contents():
        files = (path for path in folder.rglob("*") if path.is_file() and "replaced" not in path.parts)
        return {path: path.read_bytes() for path in files}

    folder = init(tmp_path, "a", "b", "c", host="2001:db8::1")
    fresh = contents()
    for party in ("coordinator", "sites/b"):
        (folder / party / "image" / "umbel" / "removed_since.py").touch()
    (folder / "coordinator" / "nginx.conf").write_text("older")
    assert [path.name for path in deploy.upgrade(folder)] == ["coordinator", "a", "b", "c"]
    assert contents() == fresh


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("site.toml", None, "not a site's folder"),
        ("site.toml", "name = ", r"site\.toml: Invalid value"),
        ("site.toml", 'data = "data"\nout = "out"', "must give the site's name"),
        ("site.toml", 'name = "a"\ndata = "d"\nout = "o"\nshare-extra = true', "Did you mean"),
        ("keys/node.key", None, "Copy there the keys"),
        ("keys/node.key", "text", "not a key"),
    ],
)
def test_a_site_with_a_faulty_folder_says_so_before_it_joins(file, content, message, tmp_path):
    site = init(tmp_path, "a", host="localhost") / "sites" / "a"
    (site / file).write_text(content) if content else (site / file).unlink()
    with pytest.raises(SettingsError, match=message):
        deploy.join(f"localhost:{free_ports(1)[0]}", site)


def test_keys_are_never_overwritten_sent_or_used_twice(tmp_path):
    public = deploy.key("private-clinic", tmp_path / "own")
    folder = init(tmp_path, "a", public)
    deploy.revoke("private-clinic", folder)
    for attempt, message in [
        (lambda: init(tmp_path, "a"), "never overwritten"),
        (lambda: deploy.key("other", tmp_path / "own"), "never overwritten"),
        (lambda: deploy.add(tmp_path / "own" / "node.key", folder), "must stay at its site"),
        (lambda: deploy.add(tmp_path / "own" / "mask.key", folder), "must stay at its site"),
        (lambda: deploy.add(folder / "coordinator" / "roster.pub", folder), r"not a \.pub file"),
        (lambda: deploy.add(public, folder), "must make new keys"),
        (lambda: deploy.revoke("nobody", folder), "The sites are: a"),
    ]:
        with pytest.raises(SettingsError, match=message):
            attempt()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quorum": 2}, "rule out a quorum"),
        ({"quorum": 4}, "has 3 sites"),
        ({"strategy": "robust"}, "cannot run under masks.*--no-masked"),
        ({"epsilon": 4}, "List them all with --classes"),
        ({"strategy": "mine.py"}, "Install the plug-in"),
        ({"data": "/etc"}, "no option 'data'"),
    ],
)
def test_an_impossible_run_is_refused_before_it_starts(options, message, three):
    with pytest.raises(SettingsError, match=message):
        deploy.run(three, **options)


def test_a_bundle_holds_the_code_and_nothing_else(tmp_path, monkeypatch):
    project = tmp_path / "project"
    shutil.copytree(PROJECT / "umbel", project / "umbel", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(PROJECT / "pyproject.toml", project)
    sources = [*project.glob("umbel/**/*.py"), *project.glob("umbel/reporting/templates/*.md")]
    code = {str(path.relative_to(project)) for path in sources}
    init(project, "a")
    for litter in (
        "result.json",
        "runs/1/result.json",
        "answers.jsonl",
        "umbel/answers.jsonl",
        "notes.md",
        "data/nodes.csv",
        "data/clean.py",
    ):
        (project / litter).parent.mkdir(parents=True, exist_ok=True)
        (project / litter).write_text("{}")
    monkeypatch.setattr(umbel, "__file__", str(project / "umbel" / "__init__.py"))
    for app in (
        write_app(tmp_path, {}),
        project,
    ):  # What `umbel deploy run` sends, and what `flwr run .` does.
        names = zipfile.ZipFile(io.BytesIO(build_fab_from_disk(app))).namelist()
        assert set(names) == code | {"pyproject.toml", ".info/CONTENT"}
