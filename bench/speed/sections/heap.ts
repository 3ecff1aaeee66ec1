/** The live heap over 20,000 turns of one conversation, each a request, a tool step and a reply. */
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Chat from "@effect/ai/Chat"
import * as LanguageModel from "@effect/ai/LanguageModel"
import * as Prompt from "@effect/ai/Prompt"
import * as NodeKeyValueStore from "@effect/platform-node/NodeKeyValueStore"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Archive, Budget, Compaction, Strategy } from "../../../src/index.js"
import { modelLayer } from "../ours.js"
import { promptOf, stepOf } from "../script.js"
import type { Settings } from "../settings.js"
import { collect, table } from "../timing.js"

const READINGS = [2000, 5000, 10_000, 20_000]

type Send = (news: Prompt.Prompt) => Effect.Effect<unknown, unknown, LanguageModel.LanguageModel>
type Open = (strategy: Strategy.Strategy) => Effect.Effect<Send, never, LanguageModel.LanguageModel>

const chat: Open = (strategy) =>
  Effect.map(Effect.flatMap(Chat.empty, Compaction.chat(strategy)), (self) => (prompt) => self.generateText({ prompt }))

/** A caller who keeps the whole history, and starts a new conversation once it has `limit` messages. */
const caller =
  (limit: number, decorated = true): Open =>
  (strategy) =>
    Effect.map(
      Effect.provide(LanguageModel.LanguageModel, decorated ? Compaction.layer(strategy) : Layer.empty),
      (model) => {
        let history = Prompt.empty
        return (news) => {
          const prompt =
            history.content.length >= limit ? news : Prompt.fromMessages(history.content.concat(news.content))
          return Effect.map(model.generateText({ prompt }), ({ content }) => {
            history = Prompt.fromMessages(prompt.content.concat(Prompt.fromResponseParts(content).content))
          })
        }
      }
    )

const liveMegabytes = Effect.promise(async () => {
  await new Promise(setImmediate)
  collect()
  return (process.memoryUsage().heapUsed / 1e6).toFixed(1)
})

export const run = async ({ only, text }: Settings): Promise<void> => {
  const row = table("Live heap (MB) after this many turns", [
    "Run",
    ...READINGS.map((turns) => turns.toLocaleString("en"))
  ])
  const auto = Strategy.auto({ budget: Budget.tokens(32_000) })
  const window = Strategy.slidingWindow({ preserveFirstUserMessage: false }).pipe(
    Strategy.whenOver(Budget.messages(100))
  )
  const runs: Record<string, readonly [Open, Strategy.Strategy, archived: boolean]> = {
    "chat, auto": [chat, auto, false],
    "chat, auto, file archive": [chat, auto, true],
    "chat, slidingWindow": [chat, window, false],
    "layer, auto, a new conversation every 5 turns": [caller(20), auto, false],
    "layer, auto": [caller(Infinity), auto, false],
    "layer, auto, file archive": [caller(Infinity), auto, true],
    "no layer: the caller's own history": [caller(Infinity, false), auto, false]
  }
  for (const [name, [open, strategy, archived]] of Object.entries(runs).filter(([name]) => only.test(name))) {
    const folder = mkdtempSync(join(tmpdir(), "bench-"))
    const archive = Layer.provide(Archive.layer({ conversation: "bench" }), NodeKeyValueStore.layerFileSystem(folder))
    const newsOf = () => promptOf([{ role: "user", text: text(300) }, ...stepOf(text)])
    // Applications keep their opening prompt, and it must keep nothing else alive.
    const opening = newsOf()
    const turns = Effect.gen(function* () {
      const send = yield* open(strategy)
      const readings: Array<string> = []
      for (let turn = 1; turn <= READINGS.at(-1)!; turn++) {
        yield* send(turn === 1 ? opening : newsOf())
        if (READINGS.includes(turn)) readings.push(yield* liveMegabytes)
      }
      return readings
    }).pipe(Effect.provide(modelLayer(() => text(500))))
    try {
      row(name, ...(await Effect.runPromise(archived ? Effect.provide(turns, archive) : turns)))
    } finally {
      rmSync(folder, { recursive: true })
    }
  }
}
