import { Prompt } from "@effect/ai"
import { Effect } from "effect"
import { Budget, Compaction, History, Strategy } from "effect-compaction"
import { OpenAiCompaction } from "effect-compaction/openai"
import { inspect } from "node:util"
import { describe, expect, it } from "vitest"
import { concatPrompts } from "#test-compat"
import { anthropicModel, API_KEY, openAiModel, scoped } from "../servers/clients.js"
import { anthropicServer, type ResponsesOptions, responsesServer, type Server } from "../servers/index.js"
import { converse, inputOf, kindsOf, last, LOOK, run, say, sent, ways, wrapped } from "../support/native.js"

const LONG = `ancient ${"the fox ran to the old mill and back. ".repeat(300)}`
const STATELESS = { mode: "stateless" } as const
const config = { store: false, include: ["reasoning.encrypted_content"], reasoning: { summary: "auto" } } as const

const setUp = (options: OpenAiCompaction.TransformOptions, script: ResponsesOptions = {}) =>
  Effect.map(
    scoped(() => responsesServer(script)),
    (server) => ({
      server,
      model: openAiModel(server, { config, transformClient: OpenAiCompaction.transformClient(options) })
    })
  )

const agent: ResponsesOptions["reply"] = ({ last }) =>
  last?.role === "tool" ? { reasoning: "So.", text: "Seen." } : { reasoning: "Hm.", calls: [LOOK] }

const pathsOf = (server: Server) => server.requests.map(({ path }) => path.split("/").at(-1))

describe.each(ways)("on the server, through $keeper, streaming: $stream", (way) => {
  it.each([
    ["first", ["developer", "compaction", "reasoning", "assistant", "user"]],
    ["last", ["developer", "compaction", "user"]]
  ] as const)("sends an item that came %s back unchanged, and nothing from before it", (compactionItem, kinds) =>
    run(
      Effect.gen(function* () {
        const reply = () => ({ reasoning: "Hm.", text: "Yes." })
        const { model, server } = yield* setUp({ threshold: 1000 }, { compactionItem, reply })
        const history = yield* Effect.provide(converse(way, ["ancient hello", LONG, "next"]), model)

        expect(server.malformed()).toEqual([])
        expect(last(server).body.context_management).toEqual([{ type: "compaction", compact_threshold: 1000 }])
        expect(kindsOf(last(server))).toEqual(kinds)
        expect(inputOf(last(server))[1]).toEqual(server.requests[1]!.compaction)
        expect(history.content).toHaveLength(7)
        expect(History.sinceBoundary(history).content[1]!.content).toHaveLength(kinds.length - 2)
      })
    )
  )

  it.each(["first", "last"] as const)("keeps a call with its result when the item comes %s", (compactionItem) =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({ threshold: 1000 }, { compactionItem, reply: agent })
        yield* Effect.provide(converse(way, [LONG, [], "next"]), model)

        expect(server.malformed()).toEqual([])
        const kinds = kindsOf(server.requests[1]!).filter((kind) => kind !== "reasoning")
        expect(kinds).toEqual(["developer", "compaction", "function_call", "function_call_output"])
      })
    )
  )

  it("gives another provider everything and no item", () =>
    run(
      Effect.gen(function* () {
        const { model } = yield* setUp({ threshold: 1000 })
        const other = yield* scoped(() => anthropicServer())
        const history = yield* Effect.provide(converse(way, [LONG]), model)
        yield* Effect.provide(converse(way, ["next"], history), anthropicModel(other))

        expect(History.sinceBoundary(history).content).toHaveLength(2)
        expect(kindsOf(last(other))).toEqual(["user", "assistant", "user"])
        expect(sent(last(other))).not.toContain("compaction")
      })
    ))

  it("can leave the transform behind with History.withoutBlocks", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({ threshold: 1000 }, { reply: agent })
        const history = History.withoutBlocks(yield* Effect.provide(converse(way, [LONG]), model))
        yield* Effect.provide(converse(way, [[]], history), openAiModel(server, { config }))

        expect(kindsOf(last(server))).toEqual(["developer", "user", "function_call", "function_call_output"])
        expect(History.withoutBlocks(history)).toBe(history)
      })
    ))

  it("keeps encrypted reasoning that has no summary", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({}, { reply: () => ({ reasoning: "", text: "Yes." }) })
        yield* Effect.provide(converse(way, ["hello", "next"]), model)
        expect(last(server)).toMatchObject({ outcome: "ok", reasoning: 1 })
      })
    ))
})

describe.each([false, true])("a wrapped chat, streaming: %s", (stream) => {
  const turns = (chat: Parameters<typeof say>[0], prompts: ReadonlyArray<Prompt.RawInput>) =>
    Effect.forEach(prompts, (prompt) => say(chat, stream, prompt))

  it("takes no anchor from a response that compacted, so that auto stays idle", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({ threshold: 1000 })
        const chat = yield* wrapped(Strategy.auto({ budget: Budget.tokens(5000) }))
        yield* Effect.provide(turns(chat, [LONG, LONG, LONG]), model)

        expect((yield* chat.contextUsage).usedTokens).toBeLessThan(500)
        expect((yield* chat.context).content).toHaveLength(7)
        expect((yield* chat.usage).inputTokens).toBe(server.requests.reduce((sum, { tokens }) => sum + tokens, 0))
      })
    ))

  it("sends everything and no carrier once the transform is gone", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp({ threshold: 1000 }, { reply: agent })
        const chat = yield* wrapped()
        yield* Effect.provide(turns(chat, [LONG]), model)
        yield* Effect.provide(turns(chat, [[], "next"]), openAiModel(server, { config }))

        expect(server.requests.map(({ outcome }) => outcome)).toEqual(["ok", "ok", "ok"])
        expect(sent(last(server))).toContain("ancient")
        expect(sent(last(server))).not.toContain("compaction")
      })
    ))

  it.each([Budget.tokens(1000), Budget.messages(4), Budget.bytes(10_000)])(
    "compacts statelessly, once, when over $amount $unit",
    (budget) =>
      run(
        Effect.gen(function* () {
          const { model, server } = yield* setUp(STATELESS)
          const past = Prompt.make([
            { role: "system", content: "Be brief." },
            ...[LONG, "ancient too"].flatMap((content) => [
              { role: "user" as const, content: "Go on." },
              { role: "assistant" as const, content }
            ])
          ])
          const chat = yield* wrapped(OpenAiCompaction.stateless().pipe(Strategy.whenOver(budget)), past)
          yield* Effect.provide(turns(chat, ["next", "again"]), model)

          expect(server.malformed()).toEqual([])
          expect(pathsOf(server)).toEqual(["compact", "responses", "responses"])
          expect(Object.keys(server.requests[0]!.body)).toEqual(["model", "input"])
          expect(sent(server.requests[0]!)).not.toContain("next")
          expect(kindsOf(server.requests[1]!)).toEqual(["developer", "message", "message", "compaction", "user"])
          expect(inputOf(last(server))[3]).toEqual(server.requests[0]!.compaction)
          expect(last(server).body).not.toHaveProperty("context_management")
          expect((yield* chat.context).content).toHaveLength(9)
          const inputTokens = server.requests.reduce((sum, { tokens }) => sum + tokens, 0)
          expect(yield* chat.usage).toMatchObject({ requests: 3, inputTokens })
        })
      )
  )

  it("keeps a pending call with its result, and builds each item on the last", () =>
    run(
      Effect.gen(function* () {
        const reply: ResponsesOptions["reply"] = ({ last }) =>
          last?.role === "tool" ? { reasoning: "So.", text: LONG } : { reasoning: "Hm.", calls: [LOOK] }
        const { model, server } = yield* setUp(STATELESS, { reply })
        const chat = yield* wrapped(OpenAiCompaction.stateless().pipe(Strategy.whenOver(Budget.messages(2))))
        yield* Effect.provide(turns(chat, ["first", [], "second", []]), model)

        expect(server.malformed()).toEqual([])
        const compactions = server.requests.filter(({ compaction }) => compaction)
        expect(kindsOf(compactions[0]!)).toEqual(["developer", "user"])
        expect(inputOf(compactions[1]!)[2]).toEqual(compactions[0]!.compaction)
        expect(kindsOf(last(server)).join(" ")).toBe(
          "developer message message compaction function_call function_call_output"
        )
      })
    ))
})

describe("the stateless strategy", () => {
  const past = () =>
    Prompt.make([
      { role: "user", content: "Mend the mill." },
      { role: "assistant", content: LONG },
      { role: "user", content: "And the gate." },
      { role: "assistant", content: LONG }
    ])

  it.each(ways)("sends the whole output back, and so keeps the task ($keeper, streaming: $stream)", (way) =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp(STATELESS)
        const round = (history: Prompt.Prompt, prompt: string) =>
          Effect.flatMap(Compaction.compact(history, OpenAiCompaction.stateless()), (compacted) =>
            converse(way, [prompt], compacted)
          )
        const twice = Effect.flatMap(round(past(), "Then the roof."), (history) => round(history, "next"))
        const history = yield* Effect.provide(twice, model)

        expect(server.malformed()).toEqual([])
        expect(inputOf(last(server))).toMatchObject([
          ...["Mend the mill.", "And the gate.", "Then the roof."].map((text) => ({
            id: expect.stringMatching(/^msg_/),
            content: [{ text }]
          })),
          server.requests[2]!.compaction,
          { content: [{ text: "next" }] }
        ])
        expect(JSON.stringify(History.encode(history)).match(/effect-compaction\/1:/g)).toHaveLength(1)
      })
    )
  )

  it("counts the user's messages that come back with the item", () =>
    run(
      Effect.gen(function* () {
        const { model } = yield* setUp(STATELESS)
        const history = concatPrompts(Prompt.make(LONG), [{ role: "assistant", content: LONG }])
        const { report } = yield* Effect.provide(Compaction.preview(history, OpenAiCompaction.stateless()), model)
        expect(report.tokensAfter / report.tokensBefore).toBeCloseTo(0.5, 1)
      })
    ))

  it("runs on demand with instructions and a focus, and not again with nothing new", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp(STATELESS)
        const chat = yield* wrapped(OpenAiCompaction.stateless({ instructions: "Keep paths." }), past())
        const report = yield* Effect.provide(chat.compactNow({ focus: "the mill" }), model)
        const second = yield* Effect.provide(chat.compactNow(), model)

        expect(report.tokensAfter).toBeLessThan(report.tokensBefore / 10)
        expect([report.outcome, second.outcome]).toEqual(["applied", "skipped"])
        expect(server.requests).toHaveLength(1)
        expect(last(server).body.instructions).toMatch(/^Keep paths\..*the mill$/s)
      })
    ))

  it.each(ways)("leaves a history for both providers ($keeper, streaming: $stream)", (way) =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp(STATELESS)
        const other = yield* scoped(() => anthropicServer())
        const history = yield* Effect.provide(Compaction.compact(past(), OpenAiCompaction.stateless()), model)
        yield* Effect.provide(converse(way, ["next", "again"], history), model)
        yield* Effect.provide(converse(way, ["next"], history), anthropicModel(other))

        expect(kindsOf(last(server))).toEqual(["message", "message", "compaction", "user", "assistant", "user"])
        expect(kindsOf(last(other))).toEqual(["user", "assistant", "user", "assistant", "user"])
      })
    )
  )

  it.each([
    [429, "rate-limit"],
    [500, "request"],
    [{ kind: "cut" }, "request"]
  ] as const)("fails on %j with an error that holds no secret, which orElse catches", (fault, reason) =>
    run(
      Effect.gen(function* () {
        const { model } = yield* setUp(STATELESS, { fault: () => fault })
        const strategy = OpenAiCompaction.stateless()
        const error = yield* Effect.provide(Effect.flip(Compaction.compact(past(), strategy)), model)
        expect(error).toMatchObject({ _tag: "ModelApiError", reason })
        expect(inspect(error, { depth: null })).not.toMatch(new RegExp(`${API_KEY}|ancient`))

        const window = Strategy.slidingWindow({ keep: Budget.messages(2), preserveFirstUserMessage: false })
        const cut = yield* Effect.provide(Compaction.compact(past(), Strategy.orElse(strategy, window)), model)
        expect(cut.content).toHaveLength(2)
      })
    )
  )

  it("says that the transform is missing, and pays to find out only once", () =>
    run(
      Effect.gen(function* () {
        const server = yield* scoped(() => responsesServer())
        const attempt = Effect.flip(Compaction.compact(past(), OpenAiCompaction.stateless()))
        const errors = yield* Effect.provide(Effect.all([attempt, attempt]), openAiModel(server))

        for (const { message } of errors) expect(message).toContain("OpenAiCompaction.transformClient")
        expect(server.requests).toHaveLength(1)
      })
    ))

  it("may not take the last request of a run", () =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp(STATELESS)
        const strategy = OpenAiCompaction.stateless().pipe(Strategy.whenOver(Budget.tokens(1000)))
        const chat = yield* Effect.flatMap(
          wrapped(Strategy.none, past()),
          Compaction.chat(strategy, { limits: { maxRequests: 1 } })
        )
        const error = yield* Effect.provide(Effect.flip(say(chat, false, "next")), model)
        expect(error.cause).toMatchObject({ _tag: "UsageLimitError" })
        expect(server.requests).toEqual([])
      })
    ))

  it.each(["flat", "nested"] as const)("falls back after an overflow inside a stream (%s)", (inBandOverflow) =>
    run(
      Effect.gen(function* () {
        const { model, server } = yield* setUp(STATELESS, { inBandOverflow, window: 5000 })
        const window = Strategy.slidingWindow({ preserveFirstUserMessage: false })
        const chat = yield* wrapped(Strategy.orElse(OpenAiCompaction.stateless(), window), past())
        yield* Effect.provide(say(chat, true, "next"), model)

        expect(pathsOf(server)).toEqual(["responses", "compact", "responses"])
        expect(server.requests.map(({ outcome }) => outcome)).toEqual(["overflow", "overflow", "ok"])
      })
    )
  )
})
