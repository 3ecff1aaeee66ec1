import { Prompt, Toolkit } from "@effect/ai"
import { Budget, Events, Strategy } from "effect-compaction"
import { OpenAiCompaction } from "effect-compaction/openai"
import { describe, expect, it } from "vitest"
import { openAiModel } from "../servers/clients.js"
import { onServer } from "../support/agent.js"
import { methods, quietAuto, senders, smallTalk, wrapped } from "../support/chats.js"
import { chatWith, files, script, toolkit, work } from "./agent.js"
import { cacheCases, commonCases, configCases } from "./cases.js"
import {
  anthropic,
  completions,
  deepSeek,
  gemma,
  mistral,
  olderMistral,
  openAi,
  openRouter,
  routedGemini
} from "./providers.v4.js"

describe.each([anthropic, openAi, gemma, mistral, olderMistral, deepSeek, openRouter, routedGemini])(
  "$name",
  (provider) => commonCases(provider)
)

describe("the OpenAI-compatible client", () => configCases(completions, "openai", { max_output_tokens: 50_000 }))

const read = { name: "read", params: { path: "a", chars: 100 } }

describe("Anthropic", () => {
  configCases(anthropic, "anthropic", { max_tokens: 50_000 })
  cacheCases(anthropic, [])

  it.each(methods)("%s counts what the cache reads and writes as input", (method) =>
    onServer(anthropic, {}, function* (server) {
      const chat = yield* wrapped(Strategy.none, smallTalk(20))
      for (const prompt of ["One", "Two"]) yield* senders[method](chat, { prompt })
      const [first, second] = server.requests.map(({ usage }) => usage)
      expect(yield* chat.usage).toMatchObject({
        inputTokens: first.input + second.input,
        cachedTokens: first.input,
        cacheWriteTokens: second.input
      })
    })
  )

  it.each([
    { at: "at its output limit", model: "claude-sonnet-4-5", max_tokens: 10, output_tokens: 10 },
    { at: "just short of its output limit", model: "claude-sonnet-4-5", max_tokens: 500, output_tokens: 497 },
    { at: "at a gateway's output limit", model: "claude-sonnet-4-5", max_tokens: 64_000, output_tokens: 4096 },
    { at: "where another model's server stops it", model: "qwen3", max_tokens: 64_000, output_tokens: 300 }
  ])("takes a reply that ends $at for no full window", ({ max_tokens, model, output_tokens }) => {
    const raw = {
      id: "msg_1",
      type: "message",
      role: "assistant",
      model,
      content: [{ type: "text", text: "Half" }],
      stop_reason: "max_tokens",
      stop_sequence: null,
      usage: { input_tokens: 5555, output_tokens }
    }
    return onServer(anthropic.at(model, { max_tokens }), { reply: () => ({ raw }) }, function* (server) {
      const chat = yield* wrapped(quietAuto, smallTalk(25))
      yield* chat.generateText({ prompt: "Hi" })
      expect(server.requests).toHaveLength(1)
      expect((yield* chat.contextUsage).windowTokens).toBeGreaterThan(20_000)
    })
  })
})

describe.each([anthropic, openRouter])("$name", (provider) => {
  it.each(methods)("%s reads the conversation from the cache when it runs an approved call", (method) =>
    onServer(
      provider,
      { reply: ({ index }) => (index === 0 ? { reasoning: "Hm.", calls: [read] } : "Read.") },
      function* (server) {
        const asking = Toolkit.make(toolkit.tools.read.setNeedsApproval(true))
        const chat = yield* wrapped(Strategy.none, smallTalk(20))
        const say = (prompt) => senders[method](chat, { prompt, toolkit: asking })
        const { approvalId } = (yield* say("Read.")).find(({ type }) => type === "tool-approval-request")
        const approval = Prompt.makePart("tool-approval-response", { approvalId, approved: true })
        yield* say([Prompt.makeMessage("tool", { content: [approval] })])
        yield* say("Thanks.")
        const [asked, approved, next] = server.requests
        expect(approved.usage.cacheRead).toBe(asked.tokens)
        expect(next.usage.cacheRead).toBeGreaterThanOrEqual(asked.tokens)
      },
      files
    )
  )
})

describe("OpenAI", () => {
  configCases(openAi, "openai", { max_output_tokens: 50_000 })

  it.each([
    { config: {}, sentBack: [0, 1, 2, 3] },
    { config: { store: true }, sentBack: [0, 0, 0, 0] },
    { config: { store: true, useItemReferences: false }, sentBack: [0, 1, 2, 3] }
  ])("with the config $config gets $sentBack reasoning items back", ({ config, sentBack }) =>
    onServer(
      openAi.at(undefined, config),
      { reply: () => ({ reasoning: "Hm.", calls: [read] }) },
      function* (server) {
        yield* work(yield* chatWith(Strategy.none), 4)
        expect(server.requests.map(({ reasoning }) => reasoning)).toEqual(sentBack)
      },
      files
    )
  )

  it.each([{ store: true }, { store: true, useItemReferences: false }])(
    "sends its compaction item under %j",
    (config) => {
      const transformClient = OpenAiCompaction.transformClient({ threshold: 1000 })
      const model = (server) => openAiModel(server, { config, transformClient })
      return onServer(
        { ...openAi, model },
        { reply: () => ({ reasoning: "Hm.", calls: [read] }) },
        function* (server) {
          yield* work(yield* wrapped(Strategy.none, smallTalk(10)), 4)
          const items = server.requests.slice(1).map(({ body }) => body.input[0])
          expect(items).toEqual(Array(3).fill(server.requests[0].compaction))
        },
        files
      )
    }
  )
})

const callMessagesIn = ({ body }) => body.messages.filter((message) => message.tool_calls)

it("DeepSeek gets a call's own reasoning back, or a stub where there is none", () => {
  const reply = ({ index }) => ({
    reasoning: index === 0 ? "Thought." : undefined,
    calls: [read]
  })
  return onServer(
    deepSeek,
    { reply },
    function* (server) {
      yield* work(yield* chatWith(Strategy.none), 3)
      expect(callMessagesIn(server.requests.at(-1)).map((each) => each.reasoning_content)).toEqual(["Thought.", " "])
    },
    files
  )
})

describe("OpenRouter", () => {
  configCases(openRouter, "openrouter", { max_tokens: 50_000 })
  cacheCases(openRouter, ["openai/gpt-5", "google/gemini-3-pro-preview"])

  /** The signatures of the calls in the requests before and after one edit. */
  const aroundAnEdit = (provider, method) =>
    onServer(
      provider,
      { reply: script() },
      function* (server) {
        const chat = yield* chatWith(
          Strategy.clearToolResults({ keepPairs: 1 }).pipe(Strategy.whenOver(Budget.messages(10)))
        )
        const [, events] = yield* Events.collect(work(chat, 8, [method]))
        expect(events.filter(({ _tag }) => _tag === "Repair")).toEqual([])
        const edit = server.requests.findIndex(({ body }) => JSON.stringify(body).includes("cleared"))
        return [edit - 1, edit].map((at) =>
          callMessagesIn(server.requests[at]).flatMap(({ reasoning_details = [] }) =>
            reasoning_details.map(({ data, signature }) => data ?? signature)
          )
        )
      },
      files
    )

  it.each(methods)("%s removes Claude's signatures with an edit", async (method) => {
    const [before, after] = await aroundAnEdit(openRouter, method)
    expect(before.length).toBeGreaterThan(2)
    expect(after.length).toBeLessThan(2)
  })

  it.each(methods)("%s keeps Gemini's signatures through an edit", async (method) => {
    const [before, after] = await aroundAnEdit(routedGemini, method)
    expect(before.length).toBeGreaterThan(2)
    expect(after.slice(0, before.length)).toEqual(before)
    expect(after).not.toContain("skip_thought_signature_validator")
  })
})
