// One test's gateway and page. The tests of a file share a browser.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launchBrowser, startGateway } from "./harness.js";

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser?.close());

/** A test with a gateway and a page, which also fails on a script error, a broken policy or a request elsewhere. */
export function scenario(name, yaml, steps, variables = {}) {
  test(name, { timeout: 120_000 }, async (t) => {
    const gateway = await startGateway(yaml, variables);
    t.after(gateway.stop);
    const page = await browser.newPage();
    t.after(() => page.close());
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on(
      "console",
      (line) => /Content Security Policy|TrustedHTML|status of 404/.test(line.text()) && faults.push(line.text()),
    );
    page.on("request", (request) => request.url().startsWith(gateway.url) || faults.push(request.url()));
    page.on("dialog", (dialog) => (dialog.type() === "alert" && faults.push(dialog.message()), dialog.accept()));
    const open = (view) => page.goto(`${gateway.url}#${view}`);
    const sees = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();
    const press = (label) => page.getByRole("button", { name: label }).click();
    await steps({ gateway, page, open, sees, press });
    assert.deepEqual(faults, []);
  });
}
