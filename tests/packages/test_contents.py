"""What the archives hold."""

import filecmp
import json
import re
import tarfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]


def contents(archive):
    """Each file's bytes, by its path under the archive's top folder."""
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            return {name.partition("/")[2]: wheel.read(name) for name in wheel.namelist()}
    with tarfile.open(archive) as tar:
        return {file.name.partition("/")[2]: tar.extractfile(file).read() for file in tar if file.isfile()}


def packaged_crates(dist):
    """The archive of each folder in crates/."""
    manifests = (ROOT / "crates").glob("*/Cargo.toml")
    names = {path.parent: tomllib.loads(path.read_text())["package"]["name"] for path in manifests}
    return {folder: dist / f"{name}-{VERSION}.crate" for folder, name in names.items()}


def test_every_archive_has_the_version_and_both_licences(dist):
    archives = [*dist.glob("*.whl"), *dist.glob("*.tgz")]
    assert len(archives) == 3
    for archive in [*archives, *packaged_crates(dist).values()]:
        assert f"-{VERSION}" in archive.name
        files = {Path(name).name: content for name, content in contents(archive).items()}
        for licence in ("LICENSE-APACHE", "LICENSE-MIT"):
            assert files.get(licence) == (ROOT / licence).read_bytes(), archive.name


def compiler_inputs(dist):
    """The source files that went into the binary, from the lists that rustc leaves beside what it builds."""
    messages = [json.loads(line) for line in (dist / "build.json").read_text().splitlines()]
    generated = {Path(it["out_dir"]).resolve() for it in messages if it["reason"] == "build-script-executed"}
    for message in messages:
        is_ours = message["reason"] == "compiler-artifact" and message["package_id"].startswith("path+")
        if not is_ours or message["profile"]["test"] or message["target"]["kind"] not in (["lib"], ["bin"]):
            continue
        built = Path(message["filenames"][0])
        if message["executable"]:
            candidates = (built.parent / "deps").glob(f"{built.name}-*")
            built = next(file for file in candidates if filecmp.cmp(file, built))
        listing = built.with_name(built.stem.removeprefix("lib") + ".d").read_text()
        files = [(ROOT / name).resolve() for name in re.findall(r"^(\S+):$", listing, re.MULTILINE)]
        yield from (file for file in files if file.parent not in generated)


def test_the_crates_hold_every_file_that_the_compiler_read(dist):
    packaged = {folder / name for folder, crate in packaged_crates(dist).items() for name in contents(crate)}
    read = set(compiler_inputs(dist))
    assert {ROOT / "crates/toolgate/src/main.rs", ROOT / "crates/select/src/glossary.txt"} <= read
    assert read - packaged == set()


def test_the_crates_of_jsonschema_can_only_be_resolved_to_the_locked_version(dist):
    locked = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    family = {it["name"]: f"={it['version']}" for it in locked if it["name"].startswith(("jsonschema", "referencing"))}
    manifest = tomllib.loads(contents(packaged_crates(dist)[ROOT / "crates/compress"])["Cargo.toml"].decode())
    required = manifest["dependencies"] | manifest["target"]["cfg(any())"]["dependencies"]
    assert {name: required[name]["version"] for name in family} == family
