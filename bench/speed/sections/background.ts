/** What a summary of 5 seconds adds to turns of 1 second, in real time. */
import * as Chat from "@effect/ai/Chat"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Budget, Compaction, Events, Strategy, Summarizer } from "../../../src/index.js"
import { modelLayer, roughUsage } from "../ours.js"
import { promptOf, scriptOf } from "../script.js"
import type { Settings } from "../settings.js"
import { figure, table } from "../timing.js"

const TURN_MS = 1000
const TURNS = 12

export const run = async ({ text }: Settings): Promise<void> => {
  const row = table("A 5 s summary among 1 s turns, at 120,000 tokens", [
    "Summary",
    "Compactions",
    "Most added to a turn (ms)"
  ])
  const services = Layer.merge(
    modelLayer(
      () => text(500),
      roughUsage,
      () => Effect.sleep(TURN_MS)
    ),
    Summarizer.layer(() => Effect.as(Effect.sleep(5000), text(2000)))
  )
  // Due on the fifth turn.
  const summarize = Strategy.summarize().pipe(Strategy.whenOver(Budget.messages(508)))
  const ways = {
    "in the turn": Effect.succeed(summarize),
    "in the background": Strategy.background(summarize, { start: Budget.messages(504) })
  }
  for (const [name, strategy] of Object.entries(ways)) {
    const turns = Effect.gen(function* () {
      const chat = yield* Effect.flatMap(
        Chat.fromPrompt(promptOf(scriptOf(text, 500))),
        Compaction.chat(yield* strategy)
      )
      let longest = 0
      for (let turn = 0; turn < TURNS; turn++) {
        const start = performance.now()
        yield* chat.generateText({ prompt: text(300) })
        longest = Math.max(longest, performance.now() - start)
      }
      return longest
    })
    const [longest, events] = await turns.pipe(
      Events.collect,
      Effect.scoped,
      Effect.provide(services),
      Effect.runPromise
    )
    const applied = events.filter((event) => event._tag === "Compaction" && event.outcome === "applied")
    row(name, applied.length, figure(longest - TURN_MS))
  }
}
