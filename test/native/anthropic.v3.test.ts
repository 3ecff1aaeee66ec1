import { Chat } from "@effect/ai"
import { Effect, Layer, Schema } from "effect"
import { Budget, Compaction, History, Strategy } from "effect-compaction"
import { AnthropicCompaction } from "effect-compaction/anthropic"
import { describe, expect, it } from "vitest"
import { anthropicModel, openAiModel, scoped } from "../servers/clients.js"
import { type AnthropicOptions, anthropicServer, COMPACTION_BETA, responsesServer } from "../servers/index.js"
import {
  converse,
  firstBlockOf,
  HUGE,
  inputOf,
  last,
  LOOK,
  opening,
  run,
  say,
  sent,
  SYSTEM,
  ways,
  wrapped
} from "../support/native.js"

const setUp = (options: AnthropicCompaction.TransformOptions = {}, script: AnthropicOptions = {}) =>
  Effect.map(
    scoped(() => anthropicServer(script)),
    (server) => {
      const transformClient = AnthropicCompaction.transformClient({ threshold: 50_000, ...options })
      return { server, model: anthropicModel(server, { transformClient }) }
    }
  )

describe.each(ways)("through $keeper, streaming: $stream", (way) => {
  it("sends the block back unchanged, with only the system prompt from before it", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({ instructions: "Keep file names." })
        const history = yield* Effect.provide(converse(way, ["ancient hello", HUGE, "next"]), model)

        expect(server.malformed()).toEqual([])
        expect(server.requests).toHaveLength(3)
        expect(last(server).headers["anthropic-beta"]).toContain(COMPACTION_BETA)
        const trigger = { type: "input_tokens", value: 50_000 }
        expect(last(server).body).toMatchObject({
          system: [{ text: SYSTEM }],
          context_management: { edits: [{ type: "compact_20260112", trigger, instructions: "Keep file names." }] }
        })
        expect(firstBlockOf(last(server))).toEqual(server.requests[1]!.compaction)
        expect(sent(last(server))).not.toContain("ancient")
        expect(history.content).toHaveLength(7)
        expect(History.sinceBoundary(history).content.map(({ role }) => role)).toEqual([
          "system",
          "assistant",
          "user",
          "assistant"
        ])
      })
    ))

  it("keeps signed thinking and calls valid over two boundaries", () =>
    run(
      Effect.gen(function* () {
        const reply: AnthropicOptions["reply"] = ({ last }) =>
          last?.role === "tool" ? { reasoning: "So.", text: "Seen." } : { reasoning: "Hm.", calls: [LOOK] }
        const { model, server } = yield* setUp({}, { reply })
        yield* Effect.provide(converse(way, ["hello", [], HUGE, [], HUGE, [], "next"]), model)

        expect(server.malformed()).toEqual([])
        expect(server.requests.map(({ reasoning }) => reasoning)).toEqual([0, 1, 2, 1, 2, 1, 2])
        expect(firstBlockOf(last(server))).toEqual(server.requests[4]!.compaction)
      })
    ))

  it.each([[[]], ["kept word for word"]])("resumes after a pause with %j", (prompt) =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({ pauseAfterCompaction: true })
        yield* Effect.provide(converse(way, [HUGE, prompt, "next"]), model)

        expect(server.malformed()).toEqual([])
        expect(inputOf(server.requests[1]!)).toMatchObject([
          { role: "assistant", content: [server.requests[0]!.compaction] },
          ...(prompt.length === 0 ? [] : [{ role: "user", content: [{ type: "text", text: prompt }] }])
        ])
        expect(sent(last(server))).not.toContain("ancient")
      })
    )
  )

  it("takes a block with no content for no boundary", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({}, { summary: () => null })
        const history = yield* Effect.provide(converse(way, [HUGE, "next"]), model)

        expect(server.requests[0]!.compaction).toEqual({ type: "compaction", content: null })
        expect(server.malformed()).toEqual([])
        expect(sent(last(server))).toContain("ancient")
        expect(History.sinceBoundary(history)).toBe(history)
      })
    ))

  it("gives another provider everything and no block", () =>
    run(
      Effect.gen(function* () {
        const { model } = yield* setUp({ pauseAfterCompaction: true })
        const other = yield* scoped(() => responsesServer())
        const before = yield* Effect.provide(converse(way, [HUGE, []]), model)
        const after = yield* Effect.provide(converse(way, ["next"], before), openAiModel(other))

        expect(other.malformed()).toEqual([])
        expect(sent(last(other))).toContain("ancient")
        expect(sent(last(other))).not.toContain("compaction")
        expect(History.sinceBoundary(after)).toBe(after)
        expect(History.sinceBoundary(after, { provider: "anthropic" }).content).toHaveLength(5)
      })
    ))
})

describe.each([false, true])("a wrapped chat, streaming: %s", (stream) => {
  it("is sized by the last iteration and billed for all", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp()
        const chat = yield* wrapped()
        yield* Effect.provide(say(chat, stream, HUGE), model)

        const { tokens, usage } = last(server)
        expect(usage!.input).toBeLessThan(1000)
        expect((yield* chat.contextUsage).usedTokens).toBe(usage!.input + usage!.output)
        expect(yield* chat.usage).toMatchObject({ requests: 1, inputTokens: tokens + usage!.input })
        expect((yield* chat.usage).outputTokens).toBeGreaterThan(usage!.output)
      })
    ))

  it("reports a pause, bills it and is sized from the block", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({ pauseAfterCompaction: true })
        const chat = yield* wrapped()
        const parts = yield* Effect.provide(say(chat, stream, HUGE), model)

        expect(parts.at(-1)).toMatchObject({ type: "finish", reason: "pause" })
        expect((yield* chat.usage).inputTokens).toBe(last(server).tokens)
        expect((yield* chat.contextUsage).usedTokens).toBeLessThan(1000)
      })
    ))

  it("makes one request with the block on a client that it has not used before", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp()
        const chat = yield* wrapped()
        // Each `provide` builds the client anew, as a restart does.
        yield* Effect.provide(say(chat, stream, HUGE), model)
        yield* Effect.provide(say(chat, stream, "next"), model)

        expect(server.requests).toHaveLength(2)
        expect((yield* chat.usage).requests).toBe(2)
        expect(firstBlockOf(last(server))).toEqual(server.requests[0]!.compaction)
      })
    ))

  it("sends everything and no carrier once the transform is gone, and the block when it is back", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({ pauseAfterCompaction: true })
        const chat = yield* wrapped()
        yield* Effect.provide(say(chat, stream, HUGE), model)
        yield* Effect.provide(say(chat, stream, "next"), anthropicModel(server))
        expect(sent(last(server))).toContain("ancient")
        expect(sent(last(server))).not.toContain("compaction")

        yield* Effect.provide(say(chat, stream, "again"), model)
        expect(firstBlockOf(last(server))).toEqual(server.requests[0]!.compaction)
        expect(server.malformed()).toEqual([])
      })
    ))

  it("recovers from thinking that was signed after the block, once the transform is gone", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({}, { reply: () => ({ reasoning: "Hm.", text: "Yes." }) })
        const chat = yield* wrapped()
        yield* Effect.provide(say(chat, stream, HUGE), model)
        yield* Effect.provide(say(chat, stream, "next"), anthropicModel(server))

        expect(server.requests.map(({ outcome }) => outcome)).toEqual(["ok", "malformed", "ok"])
        expect(server.requests.slice(1).map(sent).join()).not.toContain("compaction")
      })
    ))

  it.each([
    ["auto", Strategy.auto({ budget: Budget.tokens(150_000) })],
    ["slidingWindow", Strategy.slidingWindow({ keep: Budget.messages(2) }).pipe(Strategy.whenOver(Budget.messages(5)))]
  ])("does not set off %s with what lies before the boundary", (_, strategy) =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp()
        const chat = yield* wrapped(strategy)
        yield* Effect.provide(
          Effect.forEach([HUGE, HUGE, HUGE, HUGE, "next"], (prompt) => say(chat, stream, prompt)),
          model
        )
        expect(server.malformed()).toEqual([])
        expect((yield* chat.context).content).toHaveLength(11)
      })
    )
  )

  it("stays valid when a window cuts through the boundary", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({}, { reply: () => ({ reasoning: "Hm.", text: "Yes." }) })
        const window = Strategy.slidingWindow({ keep: Budget.messages(2) })
        const chat = yield* wrapped(window.pipe(Strategy.whenOver(Budget.messages(4))))
        yield* Effect.provide(
          Effect.forEach(["first", HUGE, "a", "b", "c"], (prompt) => say(chat, stream, prompt)),
          model
        )
        expect(server.malformed()).toEqual([])
        expect(firstBlockOf(server.requests[2]!)).toMatchObject({ type: "compaction" })
        expect(firstBlockOf(last(server))).toMatchObject({ text: "first" })
      })
    ))
})

it("does not pause a request for an object", () =>
  run(
    Effect.gen(function* () {
      const { model, server } = yield* setUp({ pauseAfterCompaction: true }, { reply: () => ({ object: { n: 1 } }) })
      const chat = yield* wrapped()
      const asked = chat.generateObject({ prompt: HUGE, schema: Schema.Struct({ n: Schema.Number }) })
      expect((yield* Effect.provide(asked, model)).value).toEqual({ n: 1 })
      expect(last(server).compaction).toBeDefined()
    })
  ))

it("leaves a summary call alone", () =>
  run(
    Effect.gen(function* () {
      const { model, server } = yield* setUp({ pauseAfterCompaction: true })
      const chat = yield* wrapped(Strategy.summarize({ keep: Budget.messages(1) }))
      const turns = Effect.forEach(["a", "b ".repeat(500), "c"], (prompt) => say(chat, false, prompt))
      yield* Effect.provide(Effect.andThen(turns, chat.compactNow()), model)

      expect(server.requests.map(({ body }) => "context_management" in body)).toEqual([true, true, true, false])
      expect(last(server).headers["anthropic-beta"]).toBeUndefined()
    })
  ))

it.each([
  ["a stock chat, which drops the block", Chat.fromPrompt(opening())],
  ["a wrapped chat", wrapped()]
])("keeps the boundary in Compaction.layer under %s", (_, makeChat) =>
  run(
    Effect.gen(function* () {
      const { model, server } = yield* setUp()
      const chat = yield* makeChat
      const decorated = Layer.provide(Compaction.layer(Strategy.none), model)
      const turns = Effect.forEach([HUGE, "next", "again"], (prompt) => say(chat, false, prompt))
      yield* Effect.provide(turns, decorated)

      expect(server.requests).toHaveLength(3)
      expect(firstBlockOf(last(server))).toEqual(server.requests[0]!.compaction)
    })
  )
)
