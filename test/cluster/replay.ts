import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { createRequire } from "node:module"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { test } from "node:test"

const MARKER = "xyzzy-marker"

test("the cluster and the library share one copy of effect", () => {
  const here = createRequire(import.meta.url)
  const effectFor = (module: string) => createRequire(here.resolve(module)).resolve("effect")
  for (const module of ["@effect/cluster", "@effect/sql-sqlite-node", "@effect/workflow"]) {
    assert.equal(effectFor(module), effectFor("../../src/workflow.ts"))
  }
})

test("a summary outlives the process that paid for it", { timeout: 180_000 }, async (t) => {
  const directory = mkdtempSync(join(tmpdir(), "effect-compaction-"))
  t.after(() => rmSync(directory, { recursive: true }))

  const work = async (mode: "hang" | "finish") => {
    const args = ["--import", "tsx", "worker.ts", join(directory, "journal.db"), MARKER, mode]
    const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"], signal: t.signal })
    const lines: Array<string> = []
    createInterface(child.stdout).on("line", (line) => {
      lines.push(line)
      if (mode === "hang" && line.startsWith("asked")) child.kill("SIGKILL")
    })
    const [code, signal] = await once(child, "close")
    return { pid: child.pid, lines, end: signal ?? code }
  }

  const first = await work("hang")
  const asked = `asked with Notes of process ${first.pid}`
  assert.deepEqual([first.lines, first.end], [["summarised", asked], "SIGKILL"])

  const second = await work("finish")
  assert.deepEqual([second.lines, second.end], [[asked, "Finished."], 0])

  const journal = readdirSync(directory)
    .map((file) => readFileSync(join(directory, file), "latin1"))
    .join()
  assert.ok(journal.includes(`Notes of process ${first.pid}`), "The journal lacks the summary")
  assert.ok(!journal.includes(MARKER), "The journal holds the transcript")
})
