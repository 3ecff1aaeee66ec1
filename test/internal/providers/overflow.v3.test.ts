import { readFileSync } from "node:fs"
import { join } from "node:path"
import { Prompt } from "@effect/ai"
import { Effect } from "effect"
import { Budget, ContextWindowResolver, Strategy } from "effect-compaction"
import { describe, expect, it } from "vitest"
import { refusalOf } from "#compat"
import { onServer, outcomes } from "../../support/agent.js"
import {
  fileText,
  methods,
  png,
  quietAuto as auto,
  reloaded,
  senders,
  smallTalk,
  wrapped
} from "../../support/chats.js"
import { anthropic, openAi, providers } from "../../support/providers.v3.js"

const data = process.env.COMPACTION_DATA
const recorded = data ? JSON.parse(readFileSync(join(data, "wire/overflow-errors.json"), "utf8")) : []
const error = (type, message) => ({ type: "error", error: { type, message } })
const refusals = [
  { case: "too many bytes", status: 413, response: error("request_too_large", "Too large.") },
  ...recorded
]

describe.each(providers)("$name", (provider) => {
  describe.each(methods)("%s", (method) => {
    const send = senders[method]

    it("learns that a window of 65,000 is 8,000, and still knows after a reload", () =>
      onServer(
        provider,
        { window: 8000, reply: () => fileText(0, 3000) },
        function* (server) {
          let chat = yield* wrapped(auto)
          for (let turn = 0; turn < 30; turn++) {
            yield* send(chat, { prompt: `Turn ${turn}` })
            chat = yield* reloaded(chat, auto)
          }
          expect(outcomes(server, "overflow")).toHaveLength(1)
          expect((yield* chat.contextUsage).windowTokens).toSatisfy((tokens) => tokens > 7000 && tokens <= 8000)
        },
        ContextWindowResolver.layerFixed(65_000)
      ))

    it("gets a first request that is many times the window under it", () =>
      onServer(provider, { window: 3000 }, function* (server) {
        yield* send(yield* wrapped(auto, smallTalk(150)), { prompt: "Hi" })
        expect(server.requests.at(-1).outcome).toBe("ok")
      }))

    it.each(refusals)("recovers from the refusal: $case", ({ response, status }) =>
      onServer(
        provider,
        { reply: ({ index }) => (index === 0 ? { raw: response, status } : "ok") },
        function* (server) {
          yield* send(yield* wrapped(auto, smallTalk(20)), { prompt: "Hi" })
          expect(server.requests).toHaveLength(2)
          expect(server.requests[1].tokens).toBeLessThan(0.7 * server.requests[0].tokens)
        }
      )
    )

    it.each([429, 400])("does not take a rate limit with status %i for an overflow", (status) => {
      const raw = error("rate_limit_error", "Rate limit: too many input tokens per minute.")
      return onServer(provider, { reply: () => ({ raw, status }) }, function* (server) {
        const chat = yield* wrapped(auto, smallTalk(20))
        expect(refusalOf(yield* Effect.flip(send(chat, { prompt: "Hi" })))).toMatchObject({ status })
        expect(server.requests).toHaveLength(1)
        expect(yield* chat.contextUsage).toMatchObject({ resolved: false })
      })
    })
  })

  it("sends large images at their cost in tokens, and drops the oldest for a byte budget", () =>
    onServer(provider, {}, function* (server) {
      const data = png(1200, 960, 2_000_000)
      const shot = (n) => [
        Prompt.makeMessage("user", {
          content: [
            Prompt.makePart("text", { text: `Shot ${n}` }),
            Prompt.makePart("file", { mediaType: "image/png", data })
          ]
        }),
        ...smallTalk(1, 20).content.slice(1)
      ]
      const window = Strategy.slidingWindow({ keep: Budget.bytes(3_000_000), preserveFirstUserMessage: false })
      const history = Prompt.fromMessages(Array.from({ length: 40 }, (_, n) => shot(n)).flat())
      const chat = yield* wrapped(Strategy.whenOver(window, Budget.bytes(30_000_000)), history)
      expect((yield* chat.contextUsage).usedTokens / 40).toSatisfy((each) => each > 1300 && each < 1700)

      yield* chat.generateText({ prompt: "Compare them." })
      expect(server.requests).toHaveLength(1)
      expect(
        JSON.stringify(server.requests[0].body)
          .match(/Shot \d+/g)
          .join()
      ).toMatch(/^(Shot 38,)?Shot 39$/)
    }))
})

const limited = { ...anthropic, model: (server) => anthropic.model(server, { config: { max_tokens: 4096 } }) }

it("leaves room for the reply where Anthropic counts it against the window", () =>
  onServer(limited, { window: 8000, reserveOutput: true }, function* (server) {
    const chat = yield* wrapped(auto, smallTalk(25))
    yield* chat.generateText({ prompt: "Hi" })
    expect(outcomes(server, "overflow")).toHaveLength(1)
    expect((yield* chat.contextUsage).windowTokens).toBe(8000 - 4096)
  }))

describe("inside an OpenAI stream", () => {
  it.each(["flat", "nested"])("a %s overflow event is recovered from, unseen by the caller", (inBandOverflow) =>
    onServer(openAi, { window: 6000, inBandOverflow }, function* () {
      const parts = yield* senders.streamText(yield* wrapped(auto, smallTalk(35)), { prompt: "Hi" })
      expect(parts.map(({ type }) => type).filter((type) => !type.startsWith("text"))).toEqual([
        "response-metadata",
        "finish"
      ])
    })
  )

  it("an early end is no overflow, and finding that out is cheap and counted", () => {
    const fault = ({ stream }) => (stream ? { kind: "end", at: "start" } : undefined)
    return onServer(openAi, { fault }, function* (server) {
      const chat = yield* wrapped(auto, smallTalk(35))
      const { cause } = yield* Effect.flip(senders.streamText(chat, { prompt: "Hi" }))
      expect(cause).toMatchObject({ _tag: "IncompleteResponseError", reason: "no-finish" })
      expect(server.requests.map(({ body }) => body.max_output_tokens)).toEqual([undefined, 16])
      expect(yield* chat.usage).toMatchObject({ requests: 2, inputTokens: server.requests[1].tokens })
    })
  })
})

it.each(methods)("%s learns from Anthropic's stop at a full window, and counts its tokens", (method) =>
  onServer(
    anthropic,
    { reply: ({ index }) => (index === 0 ? { text: "Half", finish: "context-window" } : "ok") },
    function* (server) {
      const chat = yield* wrapped(auto, smallTalk(40))
      yield* senders[method](chat, { prompt: "Hi" })
      const near = (tokens) => (value) => Math.abs(value / tokens - 1) < 0.35
      if (method === "generateText") expect(server.requests).toHaveLength(2)
      expect((yield* chat.contextUsage).windowTokens).toSatisfy(near(server.requests[0].tokens))
      expect((yield* chat.usage).inputTokens).toSatisfy(
        near(server.requests.reduce((sum, { tokens }) => sum + tokens, 0))
      )
    }
  )
)
