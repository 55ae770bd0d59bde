// Writes two npm tarballs: the launcher, and one platform's binary.

import { execSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

const PLATFORMS = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64", "win32-x64"];
const ROOT = path.join(import.meta.dirname, "../..");
const DOCUMENTS = ["LICENSE-APACHE", "LICENSE-MIT", "README.md"];

function fail(message) {
  console.error(message);
  process.exit(2);
}

function crateMetadata() {
  const { packages } = JSON.parse(execSync("cargo metadata --no-deps --format-version 1", { cwd: ROOT }));
  const { name, version, description, license } = packages.find((crate) => crate.name === "toolgate");
  return { name, version, description, license };
}

function pack(manifest, program, place, out) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "toolgate-npm-"));
  try {
    fs.writeFileSync(path.join(folder, "package.json"), JSON.stringify(manifest, null, 2));
    for (const name of DOCUMENTS) fs.copyFileSync(path.join(ROOT, name), path.join(folder, name));
    fs.cpSync(program, path.join(folder, place), { dereference: true });
    fs.chmodSync(path.join(folder, place), 0o755);
    const tarball = execSync("npm pack --loglevel error", { cwd: folder, encoding: "utf8" }).trim();
    fs.cpSync(path.join(folder, tarball), path.join(out, tarball));
    console.log(path.join(out, tarball));
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

const [binary, out, platform = `${process.platform}-${process.arch}`] = process.argv.slice(2);
if (!out) fail("Usage: node packaging/npm/pack.mjs BINARY OUTPUT_FOLDER [PLATFORM]");
if (!fs.statSync(binary, { throwIfNoEntry: false })?.isFile()) fail(`There is no file ${binary}.`);
if (!PLATFORMS.includes(platform)) fail(`The platform ${platform} is none of ${PLATFORMS.join(", ")}.`);

const crate = crateMetadata();
const launcher = {
  ...crate,
  bin: { toolgate: "launcher.cjs" },
  engines: { node: ">=18" },
  optionalDependencies: Object.fromEntries(PLATFORMS.map((each) => [`${crate.name}-${each}`, crate.version])),
};
pack(launcher, path.join(import.meta.dirname, "launcher.cjs"), "launcher.cjs", out);

const [system, cpu] = platform.split("-");
const native = {
  ...crate,
  name: `${crate.name}-${platform}`,
  description: `The ${platform} binary of ${crate.name}`,
  os: [system],
  cpu: [cpu],
  libc: system === "linux" ? ["glibc"] : undefined,
  // Yarn would otherwise keep the binary in a zip file, where it cannot run.
  preferUnplugged: true,
};
pack(native, binary, system === "win32" ? "bin/toolgate.exe" : "bin/toolgate", out);
