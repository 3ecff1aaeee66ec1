/**
 * A toolkit that reveals its tools on request. Which ones are revealed is read from what the model can still see, so
 * the set resets when a compaction takes their descriptions away. A scripted model stands in for a provider.
 *
 *   npx tsx examples/boundary-toolkit.ts
 */
import { Chat, type Prompt, Tool, Toolkit } from "@effect/ai"
import { Effect, Ref, Schema } from "effect"
import { Budget, Compaction, History, Strategy } from "effect-compaction"
import { TestModel } from "effect-compaction/testing"

const Name = Schema.Literal("weather", "tides")

const toolkit = Toolkit.make(
  Tool.make("reveal", { description: "Makes a tool available", parameters: { name: Name }, success: Name }),
  Tool.make("weather", { parameters: { city: Schema.String }, success: Schema.String }),
  Tool.make("tides", { parameters: { port: Schema.String }, success: Schema.String })
)

const handlers = toolkit.toLayer({
  reveal: ({ name }) => Effect.succeed(name),
  weather: ({ city }) => Effect.succeed(`Rain in ${city}`),
  tides: ({ port }) => Effect.succeed(`High water at noon in ${port}`)
})

/** No state of its own to keep in step: this holds after a native boundary, a summary, a window or a reload. */
const revealedIn = (history: Prompt.Prompt) =>
  History.sinceBoundary(history)
    .content.flatMap((message) => (message.role === "tool" ? message.content : []))
    .flatMap(({ name, result }) => (name === "reveal" && Schema.is(Name)(result) ? [result] : []))

const script: ReadonlyArray<TestModel.Reply> = [
  { calls: [{ name: "reveal", params: { name: "weather" } }] },
  { calls: [{ name: "weather", params: { city: "Bergen" } }] },
  { text: "It is raining in Bergen." },
  // The model may remember a tool from a summary, and call it without asking again.
  { calls: [{ name: "weather", params: { city: "Oslo" } }] },
  { text: "In Oslo too." }
]
const model = TestModel.make({ reply: ({ index }) => script[index] ?? "Done." })

const program = Effect.gen(function* () {
  const chat = yield* Effect.flatMap(Chat.empty, Compaction.chat(Strategy.slidingWindow({ keep: Budget.messages(1) })))

  const ask = Effect.fnUntraced(function* (question: string) {
    for (let prompt: Prompt.RawInput = question; ; prompt = []) {
      // `oneOf` narrows what the model is offered. Every handler stays in the toolkit, so a hidden tool still runs.
      const oneOf = ["reveal" as const, ...revealedIn(yield* Ref.get(chat.history))]
      console.log(`offered: ${oneOf.join(", ")}`)
      const response = yield* chat.generateText({ prompt, toolkit, toolChoice: { oneOf } })
      for (const { name, result } of response.toolResults) console.log(`ran ${name}: ${result}`)
      if (response.toolCalls.length === 0) return
    }
  })

  yield* ask("What is the weather in Bergen?")
  yield* chat.compactNow()
  console.log("compacted")
  yield* ask("And in Oslo?")
})

await program.pipe(Effect.provide([handlers, model.layer]), Effect.runPromise)
