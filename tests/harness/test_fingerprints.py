"""A local model is known by what its files hold. None of this needs torch."""

import hashlib
import json
import os
import shutil
import subprocess
import sys

import pytest

from listbias.harness.design.models import Model
from listbias.harness.providers.local import fingerprints

SHARDS = {"weight_map": {"a": "part-1.safetensors", "b": "part-2.safetensors"}}
FILES = {
    "config.json": "{}",
    "model.safetensors.index.json": json.dumps(SHARDS),
    "part-1.safetensors": "1111",
    "part-2.safetensors": "2222",
    "tokenizer.json": "{}",
    "chat_template.jinja": "text",
}
PROMPTS = {
    "task/adapter_model.safetensors": "1111",
    "bias/adapter_model.safetensors": "2222",
    "trained.json": '{"strength": 0}',
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def fingerprint(name, **params):
    return fingerprints.fingerprint(Model(id=f"hf/{name}", params=params))


@pytest.fixture
def settled(monkeypatch):
    """Files count as old at once, so that their digests are remembered."""
    monkeypatch.setattr(fingerprints, "_CLOCK_TICK", -1)


@pytest.mark.parametrize("name", FILES)
def test_each_file_that_shapes_an_answer_counts(tmp_path, name):
    before = fingerprint(write(tmp_path, FILES))
    write(tmp_path, {name: "[]" if name.endswith(".json") else "3333"})
    assert fingerprint(tmp_path)["weights"] != before["weights"]


def test_a_copy_with_other_things_beside_it_is_the_same_model(tmp_path):
    shutil.copytree(write(tmp_path / "model", FILES), tmp_path / "copy")
    write(tmp_path / "copy", {"README.md": "", "optimizer.pt": "", "run/run.json": "{}"})
    assert fingerprint(tmp_path / "copy") == fingerprint(tmp_path / "model") != {}


def test_an_adapter_changes_with_the_model_beneath_it(tmp_path):
    base = write(tmp_path / "base", FILES)
    settings = json.dumps({"base_model_name_or_path": str(base)})
    files = {"adapter_config.json": settings, "adapter_model.safetensors": "1111"}
    seen = [fingerprint(adapter := write(tmp_path / "adapter", files))]
    for folder, name in [(base, "part-1.safetensors"), (adapter, "adapter_model.safetensors")]:
        write(folder, {name: "3333"})
        seen.append(fingerprint(adapter))
    assert len({one["weights"] for one in seen}) == 3


@pytest.mark.parametrize("name", PROMPTS)
def test_soft_prompts_are_known_by_their_rows_and_their_strength(tmp_path, name):
    before = fingerprint("nobody/nothing", trained=str(write(tmp_path, PROMPTS)))
    write(tmp_path, {name: '{"strength": 1}'})
    after = fingerprint("nobody/nothing", trained=str(tmp_path))
    assert list(after) == ["soft prompt files"] and after != before


@pytest.mark.usefixtures("settled")
def test_only_a_file_that_was_written_is_read_again(tmp_path, monkeypatch):
    before, read, digest = fingerprint(write(tmp_path, FILES)), [], hashlib.file_digest

    def counted(file, kind):
        read.append(file.name)
        return digest(file, kind)

    monkeypatch.setattr(hashlib, "file_digest", counted)
    assert fingerprint(tmp_path) == before and not read
    # As `rsync -a` does it: another file of the same size and time takes its place.
    shard, new = tmp_path / "part-1.safetensors", write(tmp_path, {"new": "3333"}) / "new"
    os.utime(new, ns=(shard.stat().st_atime_ns, shard.stat().st_mtime_ns))
    new.replace(shard)
    assert fingerprint(tmp_path) != before and read == [str(shard)]


def test_a_hub_model_is_known_by_its_commit(tmp_path, monkeypatch):
    hub = pytest.importorskip("huggingface_hub", reason="needs the `local` extra")
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path))
    commits = {"main": "a" * 40, "step3000": "b" * 40}
    for branch, commit in commits.items():
        files = {f"refs/{branch}": commit, f"snapshots/{commit}/config.json": "{}"}
        write(tmp_path / "models--some--model", files)
    assert fingerprint("some/model") == {"revision": commits["main"]}
    assert fingerprint("some/model", revision="step3000") == {"revision": commits["step3000"]}
    assert fingerprint("some/other") == {}


def test_it_loads_no_torch():
    code = (
        "import sys; from listbias.harness.design.models import Model; "
        "from listbias.harness.providers.local.fingerprints import fingerprint; "
        "fingerprint(Model(id='hf/some/model')); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
