import { Prompt } from "@effect/ai"
import { Effect } from "effect"
import { Compaction, History, Pin, Strategy } from "effect-compaction"
import { AnthropicCompaction } from "effect-compaction/anthropic"
import { OpenAiCompaction } from "effect-compaction/openai"
import { describe, expect, it } from "vitest"
import { concatPrompts } from "#test-compat"
import { anthropicModel, openAiModel, scoped } from "../servers/clients.js"
import { anthropicServer, type Options, type Recorded, responsesServer } from "../servers/index.js"
import { converse, HUGE, last, LOOK, opening, run, sent, ways } from "../support/native.js"

const PIN = "Never push to main."
const pinned = () => concatPrompts(opening(), Prompt.fromMessages([Pin.message(PIN)]))

const reply: Options["reply"] = ({ messages }) =>
  messages.some(({ text }) => text.endsWith("Just say."))
    ? { reasoning: "So.", text: "Said." }
    : { reasoning: "Hm.", calls: [LOOK] }

const anthropic = (options: AnthropicCompaction.TransformOptions) =>
  Effect.map(
    scoped(() => anthropicServer({ reply })),
    (server) => ({
      server,
      model: anthropicModel(server, { transformClient: AnthropicCompaction.transformClient(options) })
    })
  )

const openAi = (options: OpenAiCompaction.TransformOptions) =>
  Effect.map(
    scoped(() => responsesServer({ reply })),
    (server) => {
      const config = { store: false, include: ["reasoning.encrypted_content"], reasoning: { summary: "auto" } } as const
      return {
        server,
        model: openAiModel(server, { config, transformClient: OpenAiCompaction.transformClient(options) })
      }
    }
  )

const expectOnceAfterBlock = (request: Recorded) => {
  const [before, after, ...more] = sent(request).split(PIN)
  expect([typeof after, more]).toEqual(["string", []])
  expect(before).toMatch(/"encrypted_content"|"type":"compaction","content"/)
}

const LONG = HUGE.slice(0, 12_000)

describe.each([
  { name: "Anthropic's threshold", setUp: anthropic({ threshold: 50_000 }), long: HUGE },
  { name: "Anthropic's pause", setUp: anthropic({ threshold: 50_000, pauseAfterCompaction: true }), long: HUGE },
  { name: "onDemand", setUp: anthropic({ mode: "onDemand" }), strategy: AnthropicCompaction.onDemand() },
  { name: "OpenAI's threshold", setUp: openAi({ threshold: 1000 }) },
  { name: "stateless", setUp: openAi({ mode: "stateless" }), strategy: OpenAiCompaction.stateless() }
])("a pin before a boundary of $name", ({ long = LONG, setUp, strategy = Strategy.none }) => {
  it.each([
    { keeper: "chat", stream: true, calls: true },
    { keeper: "chat", stream: false, calls: false },
    { keeper: "append", stream: false, calls: true },
    { keeper: "append", stream: true, calls: false }
  ] as const)("is sent once, after each block ($keeper, streaming: $stream, calls: $calls)", ({ calls, ...way }) =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp
        const round = (start: Prompt.Prompt) =>
          converse(way, [calls ? long : `${long} Just say.`], start).pipe(
            Effect.flatMap(Compaction.compact(strategy)),
            Effect.flatMap((history) => converse(way, [calls ? [] : "Just say.", "next"], history))
          )
        const history = yield* Effect.provide(Effect.flatMap(round(pinned()), round), model)

        expect(server.malformed()).toEqual([])
        expect(server.requests.filter(({ compaction }) => compaction)).toHaveLength(2)
        const first = server.requests.findIndex(({ compaction }) => compaction)
        const later = server.requests.slice(first).filter(({ compaction }) => !compaction)
        expect(later.length).toBeGreaterThanOrEqual(4)
        for (const request of later) expectOnceAfterBlock(request)
        expect(history.content.filter(Pin.isPinned)).toHaveLength(1)
        expect(History.sinceBoundary(history).content.filter(Pin.isPinned)).toHaveLength(1)
      })
    )
  )
})

it("sends a pin that the server puts before a browser's block", () =>
  run(
    Effect.gen(function* () {
      const { model, server } = yield* openAi({ threshold: 1000 })
      const before = yield* Effect.provide(converse(ways[0]!, [LONG]), model)
      const history = History.fromClient(History.encode(before), { server: pinned() })
      yield* Effect.provide(converse(ways[0]!, [[]], history), model)
      expectOnceAfterBlock(last(server))
    })
  ))

it("sends a pin that is put into a chat's history by hand", () =>
  run(
    Effect.gen(function* () {
      const { model, server } = yield* openAi({ threshold: 1000 })
      const before = yield* Effect.provide(converse(ways[0]!, [LONG]), model)
      yield* Effect.provide(converse(ways[0]!, [[]], Pin.reinject(before, pinned())), model)
      expectOnceAfterBlock(last(server))
    })
  ))

it("sends a pin that a strategy moves to before the block", () =>
  run(
    Effect.gen(function* () {
      const { model, server } = yield* openAi({ threshold: 1000 })
      const dropPins = Strategy.make("dropPins", ({ content }) =>
        Effect.succeed(Prompt.fromMessages(content.filter((message) => !Pin.isPinned(message))))
      )
      const prompts = [LONG, [], Prompt.fromMessages([Pin.message(PIN), ...Prompt.make("next").content])]
      const before = yield* Effect.provide(converse(ways[0]!, prompts), model)
      const history = yield* Compaction.compact(before, dropPins)
      yield* Effect.provide(converse(ways[0]!, [[]], history), model)

      expect(history.content.findIndex(Pin.isPinned)).toBe(1)
      expectOnceAfterBlock(last(server))
    })
  ))
