import { Prompt, Tool, Toolkit } from "@effect/ai"
import { Effect, Ref, Schema } from "effect"
import { Budget, Events, Pin, Strategy, Summarizer } from "effect-compaction"
import { TestHistory } from "effect-compaction/testing"
import { describe, expect, it } from "vitest"
import { toolParameters } from "#test-compat"
import { onServer, outcomes } from "../../support/agent.js"
import {
  fileText,
  historyOf,
  methods,
  partsIn,
  reader,
  reads,
  readTool,
  reloaded,
  senders,
  smallTalk,
  textsIn,
  toolkit,
  wrapped
} from "../../support/chats.js"
import { anthropic, providers } from "../../support/providers.v3.js"

/** Reasons from the third round on, and calls a tool in each. */
const reply = ({ index }) => ({
  reasoning: index >= 2 ? `Thought ${index}.` : undefined,
  text: fileText(index, 600),
  calls: reads(index % 8)
})
const rounds = (send, chat, count, options = {}) =>
  Effect.forEach(Array(count).keys(), () => send(chat, { prompt: [], toolkit, ...options }))
const opening = [TestHistory.system("Be brief."), TestHistory.user("Read.")]

const edits = {
  "clearing the first two results": Strategy.clearToolResults({ keepPairs: 7 }),
  "clearing inputs too": Strategy.clearToolResults({ keepPairs: 2, clearToolInputs: true }),
  clamping: Strategy.clampOversized({ maxPartChars: 200, keepHeadChars: 20, keepTailChars: 20 }),
  deduplicating: Strategy.deduplicateFileReads({ fileKey: ({ params }) => `${params.n}` }),
  "a window": Strategy.slidingWindow({ keep: Budget.messages(6), receipts: true }),
  "a summary": Strategy.summarize({ keep: Budget.messages(6) }).pipe(Strategy.provide(Summarizer.layerExtractive)),
  auto: Strategy.auto({ budget: Budget.tokens(2500) }).pipe(Strategy.provide(Summarizer.layerExtractive)),
  "a user's own strategy": Strategy.make("dropOne", ({ content }) =>
    Effect.succeed(Prompt.fromMessages(content.toSpliced(8, 2)))
  )
}

describe.each(methods)("%s", (method) => {
  const send = senders[method]

  describe.each(providers)("on $name", (provider) => {
    it.each(Object.keys(edits))("keeps reasoning valid after %s", (edit) =>
      onServer(
        provider,
        { reply },
        function* (server) {
          const original = yield* wrapped(Strategy.none, opening)
          yield* rounds(send, original, 9)
          expect(server.requests[8].reasoning).toBe(6)

          const edited = yield* reloaded(original, edits[edit])
          const report = yield* edited.compactNow()
          expect(report.tokensAfter).toBeLessThan(report.tokensBefore)
          expect(report.thinkingRemoved > 0).toBe(provider === anthropic)

          yield* rounds(send, yield* reloaded(edited, Strategy.none), 3)
          const [first, , third] = server.requests.slice(9)
          expect(third.reasoning).toBe(first.reasoning + 2)
        },
        reader().layer
      )
    )
  })

  it.each([
    [
      "system prompt",
      (chat) =>
        Ref.update(chat.history, ({ content }) => Prompt.fromMessages(content.with(0, TestHistory.system("New.")))),
      {}
    ],
    ["toolkit", () => Effect.void, { toolkit: Toolkit.make(readTool, Tool.make("other")) }]
  ])("removes signed thinking once, and says so, when the %s changes", (_, change, options) =>
    onServer(
      anthropic,
      { reply },
      function* (server) {
        const chat = yield* wrapped(Strategy.auto(), opening)
        yield* rounds(send, chat, 5)
        yield* change(chat)
        const [, events] = yield* Events.collect(rounds(send, chat, 3, options))
        expect(events.filter(({ _tag }) => _tag === "Repair")).toMatchObject([
          { cause: "stale-thinking", thinkingRemoved: 3 }
        ])
        expect(server.requests.slice(5).map(({ reasoning }) => reasoning)).toEqual([0, 1, 2])
      },
      reader().layer
    )
  )

  it("recovers when an edit behind its back has made signed thinking stale", async () => {
    const server = await anthropic.start({ reply })
    const program = Effect.gen(function* () {
      const chat = yield* wrapped(Strategy.auto(), opening)
      yield* rounds(send, chat, 4)
      yield* Ref.update(chat.history, ({ content }) => Prompt.fromMessages(content.with(1, TestHistory.user("Scan."))))
      yield* rounds(send, chat, 2)
    })
    await Effect.runPromise(Effect.provide(program, [anthropic.model(server), reader().layer])).finally(server.close)
    expect(server.requests.slice(4).map(({ outcome }) => outcome)).toEqual(["malformed", "ok", "ok"])
  })

  it("leaves a warning under signed thinking until the next compaction", () =>
    onServer(
      anthropic,
      { reply },
      function* (server) {
        const warnings = { maxIterations: 100, warningThreshold: 0.01 }
        const chat = yield* wrapped(Strategy.clearToolResults(), opening, { warnings })
        const stored = Effect.map(
          chat.context,
          (history) => textsIn(history).filter((text) => text.includes("URGENT")).length
        )
        yield* rounds(send, chat, 2)
        expect(yield* stored).toBe(0)
        yield* rounds(send, chat, 4)
        expect([yield* stored, server.requests.at(-1).reasoning]).toEqual([4, 3])
        yield* chat.compactNow()
        expect(yield* stored).toBe(0)
        yield* rounds(send, chat, 2)
        expect(server.requests.at(-1).reasoning).toBe(1)
      },
      reader().layer
    ))

  it("gives Anthropic a summary, a receipt, a pin and a request as one turn", () =>
    onServer(
      anthropic,
      {},
      function* (server) {
        const strategy = Strategy.summarize({ keep: Budget.messages(0), receipts: true }).pipe(
          Strategy.whenOver(Budget.messages(5))
        )
        yield* send(yield* wrapped(strategy, TestHistory.prompt(Pin.message("Never push."), smallTalk(8).content)), {
          prompt: "Hi"
        })
        const { messages } = server.requests[0].body
        expect(messages.map(({ role }) => role)).toEqual(["user"])
        // The opening request is followed by the note that it is past.
        expect(messages[0].content).toHaveLength(6)
      },
      Summarizer.layer(() => Effect.succeed("Notes."))
    ))
})

it("keeps signed thinking valid around a request for an object", () => {
  const reply = ({ body }) =>
    body.tool_choice?.name || body.output_config?.format ? { object: { n: 1 } } : { reasoning: "Hm.", text: "ok" }
  return onServer(anthropic, { reply }, function* (server) {
    const chat = yield* wrapped(Strategy.auto())
    yield* chat.generateText({ prompt: "One" })
    const { value } = yield* chat.generateObject({ prompt: "Two", schema: Schema.Struct({ n: Schema.Number }) })
    for (const prompt of ["Three", "Four"]) yield* chat.generateText({ prompt })
    expect([value, server.requests.at(-1).reasoning]).toEqual([{ n: 1 }, 1])
  })
})

it("replays a server tool's call and result, and does not take their usage for the context's size", () => {
  const page = {
    type: "web_search_result",
    url: "https://example.com",
    title: "Tides",
    encrypted_content: "abc",
    page_age: null
  }
  const content = [
    { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "tides" } },
    { type: "web_search_tool_result", tool_use_id: "srvtoolu_1", content: [page] },
    { type: "text", text: "High at noon." }
  ]
  const usage = { input_tokens: 90_000, output_tokens: 20, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 }
  const raw = {
    id: "msg_1",
    type: "message",
    role: "assistant",
    model: "claude-sonnet-4-5",
    content,
    stop_reason: "end_turn",
    stop_sequence: null,
    usage
  }
  // The stock definition of this tool has no parameters, so it cannot decode a real call.
  const webSearch = Tool.providerDefined({
    id: "anthropic.web_search_20250305",
    toolkitName: "AnthropicWebSearch",
    customName: "AnthropicWebSearch",
    providerName: "web_search",
    args: toolParameters({}),
    parameters: toolParameters({ query: Schema.String }),
    success: Schema.Unknown
  })
  const search = Toolkit.make(webSearch({}))
  return onServer(anthropic, { reply: ({ index }) => (index === 0 ? { raw } : "ok") }, function* (server) {
    const original = yield* wrapped(Strategy.auto())
    yield* original.generateText({ prompt: "Tides?", toolkit: search })
    const chat = yield* reloaded(original, Strategy.auto())
    expect((yield* chat.contextUsage).usedTokens).toBeLessThan(1000)
    yield* chat.generateText({ prompt: "Thanks", toolkit: search })
    expect(outcomes(server, "ok")[1].body.messages[1].content).toEqual(content)
    expect(partsIn(yield* historyOf(chat), "tool-result", "assistant")).toHaveLength(1)
  })
})
