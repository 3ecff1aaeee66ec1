/** How often the archive's search finds a line that a replay of `auto` found missing. */
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { KeyValueStore } from "@effect/platform"
import { Effect, Layer } from "effect"
import { Archive, Budget, Strategy } from "effect-compaction"
import { Eval, Transcript } from "effect-compaction/testing"
import * as Tiktoken from "effect-compaction/tiktoken"

const [folder, given = "64000"] = process.argv.slice(2)
const budget = Number(given)
if (folder === undefined || !Number.isInteger(budget)) {
  console.error("Usage: tsx bench/recall.ts <folder> [budget]")
  process.exit(2)
}

const queries = {
  "the line": (line: string) => line,
  "its words, reversed": (line: string) => (line.match(/\w+/g) ?? []).reverse().join(" ")
}
const found = { "the line": 0, "its words, reversed": 0 }
let lines = 0

const holds = (entry: Archive.Entry | undefined, line: string): boolean =>
  JSON.stringify(entry).includes(JSON.stringify(line).slice(1, -1))

const lookFor = Effect.fnUntraced(function* (archive: Archive.Service, line: string) {
  lines++
  for (const kind of Object.keys(queries) as Array<keyof typeof queries>) {
    const hits = yield* archive.search(queries[kind](line), { limit: 5 })
    const entries = yield* Effect.forEach(hits, ({ id }) => archive.get(id))
    if (entries.some((entry) => holds(entry, line))) found[kind]++
  }
}, Effect.orDie)

for (const conversation of readdirSync(folder).filter((name) => /\.jsonl?$/.test(name))) {
  const replay = Effect.gen(function* () {
    const archive = yield* Archive.Archive
    const transcript = yield* Transcript.parse(readFileSync(join(folder, conversation), "utf8"))
    yield* Eval.replay(transcript, Strategy.auto({ budget: Budget.tokens(budget) }), {
      budget,
      onRequest: ({ missingLines }) => Effect.forEach(missingLines, (line) => lookFor(archive, line))
    })
  })
  const archive = Archive.layer({ conversation }).pipe(Layer.provide(KeyValueStore.layerMemory))
  await Effect.runPromise(Effect.provide(replay, Layer.merge(archive, Tiktoken.layer)))
}

console.log(`${lines} missing lines. An entry that holds the line is in the top five when searching for:`)
for (const [kind, count] of Object.entries(found)) console.log(`  ${kind}: ${((100 * count) / lines).toFixed(1)}%`)
