/** A context gauge that is drawn before every request. The listener has its own fiber, so it never delays a turn. */
import { Chat } from "@effect/ai"
import { Console, Effect } from "effect"
import { Budget, Compaction, type ContextUsage, ContextWindowResolver, Events, Strategy } from "effect-compaction"
import { TestHistory, TestLayers, TestModel } from "effect-compaction/testing"

const bar = ({ fraction, resolved }: ContextUsage.ContextUsage): string =>
  `[${"#".repeat(Math.round(10 * Math.min(1, fraction))).padEnd(10)}] ${resolved ? "" : "about "}${Math.round(100 * fraction)}%`

const gauge = Events.layer((event) => {
  if (event._tag === "ContextUsage") return Console.log(bar(event.after))
  if (event._tag !== "Compaction") return Effect.void
  return Console.log(`${event.strategy} freed ${event.tokensBefore - event.tokensAfter} tokens`)
})

const program = Effect.gen(function* () {
  const chat = yield* Effect.flatMap(Chat.empty, Compaction.chat(Strategy.slidingWindow({ keep: Budget.messages(3) })))
  for (let turn = 0; turn < 6; turn++) yield* chat.generateText({ prompt: TestHistory.text("Tell me more", 400) })
})

const model = TestModel.make({ reply: () => TestHistory.text("Here is more", 400) })

await program.pipe(
  Effect.provide([gauge, model.layer, TestLayers.tokenizer, ContextWindowResolver.layerFixed(1000)]),
  Effect.runPromise
)
