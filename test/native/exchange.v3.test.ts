import { LanguageModel, Prompt } from "@effect/ai"
import * as HttpClient from "@effect/platform/HttpClient"
import { Effect, Layer, Tracer } from "effect"
import { Compaction, History, Strategy } from "effect-compaction"
import { AnthropicCompaction } from "effect-compaction/anthropic"
import { describe, expect, it } from "vitest"
import { concatPrompts } from "#test-compat"
import { anthropicModel, scoped } from "../servers/clients.js"
import { type AnthropicOptions, anthropicServer, type Recorded } from "../servers/index.js"
import {
  converse,
  firstBlockOf,
  HUGE,
  inputOf,
  last,
  LOOK,
  run,
  say,
  sent,
  toolkit,
  wrapped
} from "../support/native.js"

const transformClient = AnthropicCompaction.transformClient({ threshold: 50_000 })

const setUp = (script: AnthropicOptions = {}) =>
  Effect.map(
    scoped(() => anthropicServer(script)),
    (server) => ({ server, model: anthropicModel(server, { transformClient }) })
  )

const billOf = (requests: ReadonlyArray<Recorded>) =>
  requests.reduce((sum, { compaction, tokens, usage }) => sum + usage!.input + (compaction ? tokens : 0), 0)

describe.each([false, true])("streaming: %s", (stream) => {
  it("fakes no request and fails no span when the model is provided for each call", () =>
    run(
      Effect.gen(function* () {
        const server = yield* scoped(() => anthropicServer())
        const statuses: Array<number> = []
        const watch = HttpClient.tap(({ status }) => Effect.sync(() => statuses.push(status)))
        const model = anthropicModel(server, { transformClient: (client) => watch(transformClient(client)) })
        const spans: Array<Tracer.Span> = []
        const tracer = yield* Effect.tracer
        const recording = Tracer.make({
          span: (...args) => spans[spans.push(tracer.span(...args)) - 1]!,
          context: tracer.context
        })
        const chat = yield* wrapped()
        const turn = (prompt: string) => Effect.provide(say(chat, stream, prompt), model)
        yield* Effect.withTracer(Effect.forEach([HUGE, "a", "b", "c"], turn), recording)

        expect(statuses).toEqual([200, 200, 200, 200])
        expect(spans.filter(({ name }) => name.startsWith("LanguageModel."))).toHaveLength(4)
        expect(spans.filter(({ status }) => status._tag === "Ended" && status.exit._tag === "Failure")).toEqual([])
        expect(server.requests.slice(1).map(firstBlockOf)).toEqual(Array(3).fill(server.requests[0]!.compaction))
      })
    ))

  it.each([
    ["a task of its own", Prompt.make(HUGE)],
    [
      "a copy of the conversation",
      Prompt.make([
        { role: "user", content: HUGE },
        { role: "assistant", content: "Yes." },
        { role: "user", content: "look" },
        { role: "user", content: "Sum it up." }
      ])
    ]
  ])("neither gives its block to a sub-agent with %s, nor pays for that one's", (_, prompt) =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({ reply: ({ index }) => (index === 1 ? { calls: [LOOK] } : "Yes.") })
        const chat = yield* wrapped()
        const turns = Effect.gen(function* () {
          const own = yield* LanguageModel.LanguageModel
          const look = () => Effect.orDie(Effect.map(own.generateText({ prompt }), ({ text }) => text))
          yield* Effect.provide(
            Effect.forEach([HUGE, "look"], (text) => say(chat, stream, text)),
            toolkit.toLayer({ look })
          )
        })
        yield* Effect.provide(turns, model)

        expect(server.requests.map(({ compaction }) => compaction !== undefined)).toEqual([true, false, true])
        expect(firstBlockOf(last(server))).toMatchObject({ type: "text" })
        expect((yield* chat.usage).inputTokens).toBe(billOf(server.requests.slice(0, 2)))
      })
    )
  )

  it("passes a reloaded chat's block and bill through Compaction.layer", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({ reply: () => ({ reasoning: "Hm.", text: "Yes." }) })
        const history = yield* Effect.provide(converse({ keeper: "chat", stream }, [HUGE]), model)
        const chat = yield* wrapped(Strategy.none, history)
        const turns = Effect.forEach(["next", HUGE, "again"], (prompt) => say(chat, stream, prompt))
        yield* Effect.provide(turns, Layer.provide(Compaction.layer(Strategy.auto()), model))

        expect(server.requests.map(({ reasoning }) => reasoning)).toEqual([0, 1, 2, 1])
        expect(firstBlockOf(server.requests[1]!)).toEqual(server.requests[0]!.compaction)
        expect(firstBlockOf(last(server))).toEqual(server.requests[2]!.compaction)
        expect((yield* chat.usage).inputTokens).toBe(billOf(server.requests.slice(1)))
      })
    ))
})

it("sends the block again when the request is retried below the chat", () =>
  run(
    Effect.gen(function* () {
      const { model, server } = yield* setUp({ fault: ({ index }) => (index === 1 ? 500 : undefined) })
      const retrying = Effect.map(LanguageModel.LanguageModel, (inner) => ({
        ...inner,
        generateText: ((options) =>
          Effect.retry(inner.generateText(options), { times: 1 })) as typeof inner.generateText
      }))
      const chat = yield* wrapped()
      const turns = Effect.forEach([HUGE, "next"], (prompt) => say(chat, false, prompt))
      yield* Effect.provide(turns, Layer.provide(Layer.effect(LanguageModel.LanguageModel, retrying), model))

      expect(server.requests.slice(1).map(firstBlockOf)).toEqual(Array(2).fill(server.requests[0]!.compaction))
    })
  ))

it("puts a block that came alone between the right files", () =>
  run(
    Effect.gen(function* () {
      const server = yield* scoped(() => anthropicServer())
      const pausing = AnthropicCompaction.transformClient({ threshold: 50_000, pauseAfterCompaction: true })
      const file = (name: string) => Prompt.makePart("file", { mediaType: "text/plain", data: name, fileName: name })
      const prompts = [
        [Prompt.makePart("text", { text: HUGE }), file("old.txt")],
        [file("new.txt"), Prompt.makePart("text", { text: "next" })]
      ].map((content) => Prompt.fromMessages([Prompt.makeMessage("user", { content })]))
      const chat = yield* wrapped()
      const turns = Effect.forEach(prompts, (prompt) => say(chat, false, prompt))
      yield* Effect.provide(turns, anthropicModel(server, { transformClient: pausing }))

      expect(inputOf(last(server))).toMatchObject([
        { content: [server.requests[0]!.compaction] },
        { content: [{ title: "new.txt" }, { text: "next" }] }
      ])
    })
  ))

it("takes the carriers that a caller of prepare sends", () =>
  run(
    Effect.gen(function* () {
      const { model, server } = yield* setUp()
      const turn = (history: Prompt.Prompt, text: string) =>
        Effect.flatMap(Compaction.prepare(concatPrompts(history, text), Strategy.none), (prompt) =>
          Effect.map(LanguageModel.generateText({ prompt }), (response) => History.append(prompt, response))
        )
      yield* Effect.provide(
        Effect.flatMap(turn(Prompt.empty, HUGE), (history) => turn(history, "next")),
        model
      )

      expect(firstBlockOf(last(server))).toEqual(server.requests[0]!.compaction)
      expect(sent(last(server))).not.toContain("ancient")
    })
  ))
