#!/usr/bin/env node
// Runs the binary in this platform's package, as if it had been called directly.

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const tty = require("node:tty");

const { name, version, optionalDependencies } = require("./package.json");

const IS_WINDOWS = process.platform === "win32";

// The status is not 2, which an agent would take for its hook's refusal.
function fail(message) {
  console.error(`toolgate: ${message}`);
  process.exit(1);
}

function findBinary() {
  const platform = `${process.platform}-${process.arch}`;
  const wanted = `${name}-${platform}`;
  if (!(wanted in optionalDependencies)) {
    fail(`there is no binary for ${platform}. Build one with \`cargo install\`.`);
  }
  try {
    return require.resolve(`${wanted}/bin/toolgate${IS_WINDOWS ? ".exe" : ""}`);
  } catch {
    const libc = process.platform === "linux" ? " It needs glibc, so on Alpine build with `cargo install`." : "";
    fail(
      `the package ${wanted}, which holds the binary, is not installed. Install its version ${version} beside ${name}, ` +
        `and do not omit optional dependencies.${libc}`,
    );
  }
}

function runAsChild(binary, args) {
  // A terminal sends these to the child as well, and a second interrupt would end it at once.
  const hasTerminal = [0, 1, 2].some((descriptor) => tty.isatty(descriptor));
  const fromTerminal = hasTerminal ? ["SIGINT", "SIGQUIT"] : [];
  const signals = IS_WINDOWS ? ["SIGINT", "SIGBREAK"] : ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"];
  for (const signal of signals) {
    process.on(signal, () => {
      if (!IS_WINDOWS && !fromTerminal.includes(signal)) child.kill(signal);
    });
  }
  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
  child.on("exit", (status, signal) => {
    process.exitCode = status ?? 128 + os.constants.signals[signal];
    // Node would answer SIGUSR1 by opening its debugger.
    if (signal && signal !== "SIGUSR1") {
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    }
  });
}

const binary = findBinary();
const args = process.argv.slice(2);
try {
  fs.accessSync(binary, fs.constants.X_OK);
} catch (error) {
  fail(`cannot run ${binary}: ${error.message}`);
}
// Since Node 22.15 the binary can take this process's place, which leaves nothing to pass on.
if (process.execve && !IS_WINDOWS) {
  process.execve(binary, [binary, ...args], process.env);
} else {
  runAsChild(binary, args);
}
