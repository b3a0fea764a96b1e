// Runs the official suite against the fixture, directly and through `cogwheel dev`, and compares the two.
//
//   conformance.ts [COGWHEEL_BINARY [REVISION]]     without a binary, only directly

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { EXCEPTIONS } from "./exceptions.ts";
import { listen } from "./fixture/server.ts";

const SUITE = join(import.meta.dirname, "../node_modules/@modelcontextprotocol/conformance");
const REVISIONS = ["2025-11-25", "2026-07-28"];
const MIN_DIRECT_SHARE = 0.9;
const MAX_RERUNS = 2;

type Check = { id: string; status: string; errorMessage?: string };
/** By scenario, what went wrong. It passed if that is nothing. */
type Faults = Map<string, string[]>;

const passes = (faults: Faults) => (scenario: string) => faults.get(scenario)?.length === 0;

const lostScenarios = (direct: Faults, proxied: Faults) =>
  [...direct.keys()].filter((scenario) => passes(direct)(scenario) && !passes(proxied)(scenario));

/** The scenarios that a revision requires of a server. The suite also runs optional ones. */
async function requiredScenarios(revision: string): Promise<string[]> {
  const yaml = await readFile(join(SUITE, "requirements", `${revision}.yaml`), "utf8");
  const names = /^server:\n((?: {2}- .+\n)+)/m.exec(yaml)?.[1].match(/(?<=- ).+/g);
  if (!names) throw new Error(`the suite lists no scenarios for ${revision}`);
  return names;
}

async function runSuite(url: string, selection: string[], scratch: string): Promise<Faults> {
  const results = await mkdtemp(join(scratch, "results-"));
  const args = [join(SUITE, "dist/index.js"), "server", "--url", url, ...selection, "-o", results];
  // Its exit status says only that something failed. The files say what.
  await once(spawn(process.execPath, args, { env: {}, stdio: "ignore" }), "exit");

  const faults: Faults = new Map();
  for (const folder of await readdir(results)) {
    const checks: Check[] = JSON.parse(await readFile(join(results, folder, "checks.json"), "utf8"));
    const failed = checks.filter((check) => check.status === "FAILURE");
    const scenario = folder.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, "");
    faults.set(scenario, failed.map((check) => `${check.id}: ${check.errorMessage}`));
  }
  return faults;
}

/** Some checks allow half a second for an answer, which a busy machine can miss. So a lost scenario is run again. */
async function runThroughProxy(url: string, revision: string, direct: Faults, scratch: string): Promise<Faults> {
  const proxied = await runSuite(url, ["--requirements", revision], scratch);
  for (const scenario of lostScenarios(direct, proxied).filter((scenario) => !(scenario in EXCEPTIONS[revision]))) {
    for (let rerun = 0; rerun < MAX_RERUNS && !passes(proxied)(scenario); rerun++) {
      console.log(`${revision}: running ${scenario} again, after: ${proxied.get(scenario)}`);
      const again = await runSuite(url, ["--scenario", scenario, "--spec-version", revision, "--force"], scratch);
      again.forEach((faults, name) => proxied.set(name, faults));
    }
  }
  return proxied;
}

/** Starts `cogwheel dev` with the fixture as an exposed tool server. */
async function startProxy(binary: string, fixture: string, scratch: string) {
  const resource = { apiVersion: "cogwheel.dev/v1alpha1", kind: "ToolServer", metadata: { name: "fixture" } };
  await writeFile(join(scratch, "fixture.yaml"), JSON.stringify({ ...resource, spec: { url: fixture, expose: true } }));
  const args = ["dev", "-f", "fixture.yaml", "--data", "data", "--listen", "127.0.0.1:0"];
  const child = spawn(resolve(binary), args, { cwd: scratch, env: {}, stdio: ["ignore", "pipe", "pipe"] });
  const origin = await new Promise<string>((found, failed) => {
    const log: string[] = [];
    child.on("error", failed).on("close", () => failed(new Error(`cogwheel dev exited:\n${log.join("\n")}`)));
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        log.push(line);
        const origin = /(http:\/\/127\.0\.0\.1:\d+)\/mcp/.exec(line)?.[1];
        if (origin && !fixture.startsWith(origin)) found(origin);
      });
    }
  });
  return { url: `${origin}/mcp/fixture`, child };
}

/** Prints the scores of one revision, and gives what is wrong with them. */
async function judge(revision: string, direct: Faults, proxied?: Faults): Promise<string[]> {
  const required = await requiredScenarios(revision);
  const explain = (faults: Faults) => (scenario: string) =>
    [`${revision} ${scenario}`, ...(faults.get(scenario) ?? ["it did not run"])].join("\n    ");
  const score = (faults: Faults) => `${required.filter(passes(faults)).length} of ${required.length}`;

  const failing = required.filter((scenario) => !passes(direct)(scenario));
  console.log(`${revision}: ${score(direct)} required scenarios pass directly`);
  failing.map(explain(direct)).forEach((text) => console.log(`  ${text}`));
  const problems = failing.length > required.length * (1 - MIN_DIRECT_SHARE) ? [`${revision}: too few pass directly`] : [];
  if (!proxied) return problems;

  console.log(`${revision}: ${score(proxied)} required scenarios pass through the proxy`);
  const excepted = EXCEPTIONS[revision];
  const lost = lostScenarios(direct, proxied);
  for (const [scenario, reason] of Object.entries(excepted)) {
    if (lost.includes(scenario)) console.log(`  except ${scenario}: ${reason}`);
    else problems.push(`${revision} ${scenario} no longer needs its exception`);
  }
  return [...problems, ...lost.filter((scenario) => !(scenario in excepted)).map(explain(proxied))];
}

const [binary, only] = process.argv.slice(2);
const scratch = await mkdtemp(join(tmpdir(), "cogwheel-conformance-"));
const fixture = await listen();
const proxy = binary ? await startProxy(binary, fixture, scratch) : undefined;
const problems: string[] = [];
try {
  for (const revision of only ? [only] : REVISIONS) {
    const direct = await runSuite(fixture, ["--requirements", revision], scratch);
    const proxied = proxy && (await runThroughProxy(proxy.url, revision, direct, scratch));
    problems.push(...(await judge(revision, direct, proxied)));
  }
} finally {
  if (proxy?.child.kill("SIGKILL")) await once(proxy.child, "exit");
  await rm(scratch, { recursive: true });
}
problems.forEach((problem) => console.error(`FAILED ${problem}`));
process.exit(problems.length ? 1 : 0);
