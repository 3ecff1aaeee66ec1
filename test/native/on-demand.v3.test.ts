import { Chat, Prompt } from "@effect/ai"
import { Effect } from "effect"
import { Budget, Compaction, History, Strategy } from "effect-compaction"
import { AnthropicCompaction } from "effect-compaction/anthropic"
import { inspect } from "node:util"
import { describe, expect, it } from "vitest"
import { anthropicModel, API_KEY, openAiModel, scoped } from "../servers/clients.js"
import { type AnthropicOptions, anthropicServer, ON_DEMAND_BETA, responsesServer } from "../servers/index.js"
import {
  converse,
  firstBlockOf,
  HUGE,
  inputOf,
  kindsOf,
  last,
  LOOK,
  run,
  say,
  sent,
  SYSTEM,
  ways,
  wrapped
} from "../support/native.js"

const LONG = HUGE.slice(0, 12_000).trim()

const setUp = (script: AnthropicOptions = {}, options: AnthropicCompaction.TransformOptions = { mode: "onDemand" }) =>
  Effect.map(
    scoped(() => anthropicServer(script)),
    (server) => {
      const transformClient = AnthropicCompaction.transformClient(options)
      return { server, model: anthropicModel(server, { transformClient, config: { stop_sequences: ["END"] } }) }
    }
  )

const past = () =>
  Prompt.make([
    { role: "system", content: SYSTEM },
    { role: "user", content: LONG },
    { role: "assistant", content: "Noted." },
    { role: "user", content: LONG },
    { role: "assistant", content: "Noted." }
  ])

const overBudget = () => AnthropicCompaction.onDemand().pipe(Strategy.whenOver(Budget.tokens(1000)))

describe.each([false, true])("a wrapped chat, streaming: %s", (stream) => {
  it.each(["onDemand", "server"] as const)("compacts once and sends the signed block first, in %s mode", (mode) =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({}, { mode })
        const chat = yield* wrapped(overBudget(), past())
        yield* Effect.provide(
          Effect.forEach(["next", "again"], (prompt) => say(chat, stream, prompt)),
          model
        )

        expect(server.requests.map(({ outcome }) => outcome)).toEqual(["ok", "ok", "ok"])
        const [asked, first] = server.requests
        expect(asked!.body).toMatchObject({ system: [{ text: SYSTEM }] })
        expect(asked!.body.compaction).toEqual({ type: "summarize" })
        expect(sent(asked!)).not.toContain("next")
        expect(inputOf(first!)).toMatchObject([{ content: [asked!.compaction] }, { content: [{ text: "next" }] }])
        expect(firstBlockOf(last(server))).toEqual(asked!.compaction)
        expect(last(server).headers["anthropic-beta"]).toContain(ON_DEMAND_BETA)
        expect(last(server).body.stop_sequences).toEqual(["END"])
        const inputTokens = server.requests.reduce((sum, { tokens }) => sum + tokens, 0)
        expect(yield* chat.usage).toMatchObject({ requests: 3, inputTokens })
      })
    )
  )

  it("keeps a call with its result and thinking valid, and builds each block on the last", () =>
    run(
      Effect.gen(function* () {
        const reply: AnthropicOptions["reply"] = ({ last }) =>
          last?.role === "tool" ? { reasoning: "So.", text: "Seen." } : { reasoning: "Hm.", calls: [LOOK] }
        const { model, server } = yield* setUp({ reply })
        const chat = yield* wrapped(overBudget())
        const prompts = [LONG, [], "short", [], LONG, [], "next"]
        yield* Effect.provide(
          Effect.forEach(prompts, (prompt) => say(chat, stream, prompt)),
          model
        )

        expect(server.malformed()).toEqual([])
        expect(server.requests[0]!.body).not.toHaveProperty("context_management")
        const compactions = server.requests.filter(({ compaction }) => compaction)
        expect(inputOf(server.requests[2]!)).toMatchObject([
          { content: [compactions[0]!.compaction, { type: "tool_use" }] },
          { content: [{ type: "tool_result" }] }
        ])
        expect(firstBlockOf(compactions[1]!)).toEqual(compactions[0]!.compaction)
        expect(firstBlockOf(last(server))).toEqual(compactions.at(-1)!.compaction)
        expect(last(server).reasoning).toBe(1)
      })
    ))
})

it.each(ways)("leaves a history for any client ($keeper, streaming: $stream)", (way) =>
  run(
    Effect.gen(function* () {
      const { model, server } = yield* setUp()
      const other = yield* scoped(() => responsesServer())
      const history = yield* Effect.provide(Compaction.compact(past(), AnthropicCompaction.onDemand()), model)
      yield* Effect.provide(converse(way, ["next", "again"], history), model)
      yield* Effect.provide(converse(way, ["next"], history), openAiModel(other))

      expect(firstBlockOf(last(server))).toEqual(server.requests[0]!.compaction)
      expect(sent(last(server))).not.toContain("ancient")
      expect(kindsOf(last(other))).toEqual(["developer", "user", "assistant", "user", "assistant", "user"])
    })
  )
)

it("keeps the block in a checkpoint, so that the transcript is whole and a reload pays nothing", () =>
  run(
    Effect.gen(function* () {
      const { model, server } = yield* setUp()
      const chat = yield* wrapped(overBudget(), past())
      yield* Effect.provide(say(chat, false, "next"), model)
      const reloaded = yield* Effect.flatMap(Chat.fromJson(yield* chat.exportJson), Compaction.chat(overBudget()))
      yield* Effect.provide(say(reloaded, false, "again"), model)

      expect(server.requests).toHaveLength(3)
      expect(firstBlockOf(last(server))).toEqual(server.requests[0]!.compaction)
      const contents = ({ content }: Prompt.Prompt) => content.slice(0, 5).map((message) => message.content)
      expect(contents(yield* reloaded.transcript)).toEqual(contents(past()))
      expect(History.sinceBoundary(yield* reloaded.context).content).toHaveLength(6)
    })
  ))

it("takes over from a block that the threshold made", () =>
  run(
    Effect.gen(function* () {
      const { model, server } = yield* setUp({}, { threshold: 50_000 })
      const chat = yield* wrapped(AnthropicCompaction.onDemand())
      yield* Effect.provide(Effect.all([say(chat, false, HUGE), chat.compactNow(), say(chat, false, "next")]), model)

      expect(server.requests.map(({ outcome }) => outcome)).toEqual(["ok", "ok", "ok"])
      expect(firstBlockOf(server.requests[1]!)).toEqual({ type: "text", text: server.requests[0]!.compaction!.content })
      expect(firstBlockOf(last(server))).toEqual(server.requests[1]!.compaction)
    })
  ))

it.each([
  ["Keep paths.", /^Keep paths\.\s+Give most care to: the mill$/],
  [undefined, /^Summarise this conversation.*the mill$/s]
])("adds a focus to the instructions %j, and does not run again with nothing new", (instructions, expected) =>
  run(
    Effect.gen(function* () {
      const { model, server } = yield* setUp()
      const chat = yield* wrapped(AnthropicCompaction.onDemand({ instructions }), past())
      const report = yield* Effect.provide(chat.compactNow({ focus: "the mill" }), model)
      const second = yield* Effect.provide(chat.compactNow(), model)

      expect(report.tokensAfter).toBeLessThan(report.tokensBefore / 10)
      expect([report.outcome, second.outcome]).toEqual(["applied", "skipped"])
      expect(server.requests).toMatchObject([
        { body: { compaction: { instructions: expect.stringMatching(expected) } } }
      ])
    })
  )
)

it.each<[string, AnthropicOptions]>([
  ["rate-limit", { fault: () => 429 }],
  ["request", { fault: () => 500 }],
  ["overflow", { window: 1000 }],
  ["blank", { summary: () => null }],
  ["cut-off", { reply: () => ({ finish: "length" }) }],
  ["cut-off", { reply: () => ({ finish: "context-window" }) }],
  ["cut-off", { reply: () => ({ finish: "content-filter" }) }]
])("fails as %s with an error that holds no secret, which orElse catches (%#)", (reason, script) =>
  run(
    Effect.gen(function* () {
      const { model } = yield* setUp(script)
      const strategy = AnthropicCompaction.onDemand()
      const error = yield* Effect.provide(Effect.flip(Compaction.compact(past(), strategy)), model)
      expect(error).toMatchObject({ _tag: "ModelApiError", reason })
      expect(inspect(error, { depth: null })).not.toMatch(new RegExp(`${API_KEY}|ancient`))

      const window = Strategy.slidingWindow({ keep: Budget.messages(2), preserveFirstUserMessage: false })
      const cut = yield* Effect.provide(Compaction.compact(past(), Strategy.orElse(strategy, window)), model)
      expect(cut.content).toHaveLength(3)
    })
  )
)

it("says that the transform is missing, even when the history ends on a reply", () =>
  run(
    Effect.gen(function* () {
      const server = yield* scoped(() => anthropicServer())
      const attempt = Effect.flip(Compaction.compact(past(), AnthropicCompaction.onDemand()))
      const errors = yield* Effect.provide(Effect.all([attempt, attempt]), anthropicModel(server))

      for (const { message } of errors) expect(message).toContain("AnthropicCompaction.transformClient")
      expect(server.requests).toHaveLength(1)
    })
  ))
