/**
 * A tool-using agent on OpenAI that reads more than its budget holds.
 *
 *     OPENAI_API_KEY=... npx tsx examples/openai.ts
 *
 * `OPENAI_MODEL` and `OPENAI_BASE_URL` are optional.
 */
import { Chat, Tool, Toolkit } from "@effect/ai"
import { OpenAiClient, OpenAiLanguageModel } from "@effect/ai-openai"
import { FetchHttpClient } from "@effect/platform"
import { Console, Effect, Layer, Redacted, Schema } from "effect"
import { Budget, Compaction, Events, Strategy } from "effect-compaction"

const { OPENAI_API_KEY: key, OPENAI_BASE_URL: apiUrl, OPENAI_MODEL: model = "gpt-5-mini" } = process.env

const toolkit = Toolkit.make(
  Tool.make("read_log", {
    description: "Reads the log of one day.",
    parameters: { day: Schema.Number },
    success: Schema.String
  })
)

const logOf = (day: number) =>
  Array.from({ length: 100 }, (_, job) =>
    day === 6 && job === 41
      ? `day 6 job 41 FAILED: disk full`
      : `day ${day} job ${job} finished in ${(job * day) % 90} s`
  ).join("\n")

const agent = Effect.gen(function* () {
  // A small budget, so that a short run compacts. `Strategy.auto()` takes one from the model's window.
  const strategy = Strategy.auto({ budget: Budget.tokens(5000) })
  const chat = yield* Chat.empty.pipe(Effect.flatMap(Compaction.chat(strategy, { limits: { maxRequests: 30 } })))

  const prompt = "Read the logs of days 1 to 8, one call at a time, noting what each shows. Which job failed, and why?"
  let response = yield* chat.generateText({ prompt, toolkit })
  while (response.toolCalls.length > 0) response = yield* chat.generateText({ prompt: [], toolkit })

  const { inputTokens, requests } = yield* chat.usage
  yield* Console.log(`${response.text}\n${requests} requests, ${inputTokens} input tokens`)
})

const progress = Events.layer((event) =>
  event._tag === "Compaction" && event.tokensAfter < event.tokensBefore
    ? Console.log(`Compacted from ${event.tokensBefore} to ${event.tokensAfter} tokens`)
    : Effect.void
)

if (!key) {
  console.log("OPENAI_API_KEY is not set, so nothing was run. Set it to run this example against OpenAI.")
} else {
  const languageModel = OpenAiLanguageModel.model(model).pipe(
    Layer.provide(OpenAiClient.layer({ apiKey: Redacted.make(key), apiUrl })),
    Layer.provide(FetchHttpClient.layer)
  )
  const handlers = toolkit.toLayer({ read_log: ({ day }) => Effect.succeed(logOf(day)) })
  await Effect.runPromise(Effect.provide(agent, [languageModel, handlers, progress]))
}
