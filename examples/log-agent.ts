/** A tool-using agent that reads more than its budget holds. `anthropic.ts` and `openai.ts` give it a model. */
import { Chat, Tool, Toolkit } from "@effect/ai"
import { Console, Effect, Schema } from "effect"
import { Budget, Compaction, Events, Strategy } from "effect-compaction"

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

const handlers = toolkit.toLayer({ read_log: ({ day }) => Effect.succeed(logOf(day)) })

export const logAgent = Effect.provide(agent, [handlers, progress])
