import { LanguageModel, Prompt, Tool, Toolkit } from "@effect/ai"
import { AnthropicLanguageModel } from "@effect/ai-anthropic"
import { OpenAiLanguageModel } from "@effect/ai-openai"
import { Effect, ExecutionPlan, Layer, Ref } from "effect"
import { Budget, Compaction, ContextUsage, ContextWindowResolver, History, Strategy } from "effect-compaction"
import { TestHistory } from "effect-compaction/testing"
import { describe, expect, it } from "vitest"
import { concatPrompts } from "#test-compat"
import { collectReports } from "../../support/events.js"
import { onServer, outcomes } from "../../support/agent.js"
import {
  fileText,
  historyOf,
  methods,
  reader,
  readTool,
  reloaded,
  senders,
  smallTalk,
  textsIn,
  toolkit,
  wrapped
} from "../../support/chats.js"
import { anthropic, openAi, providers } from "../../support/providers.v3.js"

const auto = Strategy.auto()
const cacheControl = { anthropic: { cacheControl: { type: "ephemeral" } } }
const system = (chars) => Prompt.makeMessage("system", { content: fileText(0, chars), options: cacheControl })
const withSystem =
  (chars) =>
  ({ content }) =>
    Prompt.fromMessages(content.with(0, system(chars)))
const manual = (chars) => Toolkit.make(readTool, Tool.make("manual", { description: fileText(1, chars) }))
const gaugeOf = (turn) =>
  Effect.map(collectReports(turn), ([, events]) => events.findLast(({ _tag }) => _tag === "ContextUsage").after)

/** Each gives a way to send a turn, and a way to edit the history. */
const callers = {
  chat: Effect.fnUntraced(function* (send, history) {
    const chat = yield* wrapped(auto, history)
    return { turn: (options) => send(chat, options), edit: (f) => Ref.update(chat.history, f) }
  }),
  "History.append": (send, history) =>
    Effect.succeed({
      edit: (f) => Effect.sync(() => (history = f(history))),
      turn: Effect.fnUntraced(function* ({ prompt, toolkit }) {
        const sent = yield* Compaction.prepare(concatPrompts(history, prompt), auto, { toolkit })
        history = History.append(sent, yield* send(LanguageModel, { prompt: sent, toolkit }), { toolkit })
      })
    })
}

describe.each(providers)("$name", (provider) => {
  describe.each(methods)("%s", (method) => {
    it.each(Object.keys(callers))(
      "predicts each request through %s, as the cache, tools and system prompt change",
      (caller) =>
        onServer(
          provider,
          { reply: ({ index }) => fileText(index) },
          function* (server) {
            const { edit, turn } = yield* callers[caller](
              senders[method],
              TestHistory.prompt(system(20_000), smallTalk(20).content)
            )
            const errorOf = (toolkit) =>
              Effect.map(gaugeOf(turn({ prompt: "Go on.", toolkit })), ({ usedTokens }) =>
                Math.abs(usedTokens / server.requests.at(-1).tokens - 1)
              )

            yield* errorOf(toolkit)
            expect(yield* errorOf(toolkit)).toBeLessThan(0.002)
            expect(yield* errorOf(toolkit)).toBeLessThan(0.002)
            expect(server.requests[2].usage.cacheRead).toBeGreaterThan(5000)
            expect(yield* errorOf(manual(10_000))).toBeLessThan(0.02)
            expect(yield* errorOf(toolkit)).toBeLessThan(0.02)
            yield* edit(withSystem(10_000))
            expect(yield* errorOf(toolkit)).toBeLessThan(0.02)
            expect(yield* errorOf(toolkit)).toBeLessThan(0.002)
          },
          reader().layer
        )
    )

    it("does not compact again for the usage of a response that it kept", () =>
      onServer(provider, {}, function* (server) {
        const strategy = Strategy.slidingWindow({ keep: Budget.messages(4) }).pipe(
          Strategy.whenOver(Budget.tokens(3000))
        )
        const original = yield* wrapped(Strategy.none, smallTalk(40))
        yield* senders[method](original, { prompt: "Hi" })
        const compacted = yield* reloaded(original, strategy)
        yield* compacted.compactNow()

        const [, events] = yield* collectReports(
          senders[method](yield* reloaded(compacted, strategy), { prompt: "Again" })
        )
        expect(events.map(({ _tag }) => _tag)).toEqual(["ContextUsage"])
        expect(Math.abs(events[0].after.usedTokens - server.requests[1].tokens)).toBeLessThan(
          server.requests[0].tokens / 10
        )
      }))
  })

  it("counts 30,000 tokens of tool definitions before any response, and after a compaction", () =>
    onServer(
      provider,
      {},
      function* (server) {
        const chat = yield* wrapped(Strategy.slidingWindow({ keep: Budget.messages(2) }), smallTalk(3))
        const { usedTokens } = yield* gaugeOf(chat.generateText({ prompt: "Hi", toolkit: manual(100_000) }))
        expect(server.requests[0].tokens).toBeGreaterThan(30_000)
        expect(usedTokens / server.requests[0].tokens).toBeCloseTo(1, 0.7)
        expect((yield* chat.compactNow()).tokensAfter).toSatisfy(
          (after) => after > 30_000 && after < server.requests[0].tokens
        )
      },
      reader().layer
    ))
})

describe("the model", () => {
  const hi = (chat) => chat.generateText({ prompt: "Hi" })
  const windowOf = (turn) => Effect.map(gaugeOf(turn), ({ windowTokens }) => windowTokens)

  it.each(methods)("is learnt from the response to %s, and remembered across a reload", (method) =>
    onServer(openAi, {}, function* () {
      const chat = yield* wrapped(auto)
      expect(yield* gaugeOf(senders[method](chat, { prompt: "Hi" }))).toMatchObject({ resolved: false })
      expect(yield* gaugeOf(hi(yield* reloaded(chat, auto)))).toMatchObject({ windowTokens: 272_000, resolved: true })
      expect(yield* ContextUsage.of(yield* historyOf(chat))).toMatchObject({ windowTokens: 272_000 })
    })
  )

  it("is an override's for that request alone", () =>
    onServer(openAi, {}, function* () {
      const chat = yield* wrapped(auto)
      yield* hi(chat)
      expect(yield* windowOf(OpenAiLanguageModel.withConfigOverride(hi(chat), { model: "gpt-4o" }))).toBe(128_000)
      expect(yield* windowOf(hi(chat))).toBe(272_000)
    }))

  it("keeps a learnt limit to itself", () =>
    onServer(anthropic, { window: 3000 }, function* () {
      const chat = yield* wrapped(auto, smallTalk(30))
      yield* AnthropicLanguageModel.withConfigOverride(hi(chat), { model: "claude-haiku-4-5" })
      const copy = yield* reloaded(chat, auto)
      const on = (model) => windowOf(AnthropicLanguageModel.withConfigOverride(hi(copy), { model }))
      expect([yield* on("claude-opus-4-1"), yield* on("claude-haiku-4-5")]).toEqual([200_000, 3000])
    }))

  it("keeps its anchors when it answers under another name than the caller's", () =>
    onServer(
      openAi,
      { tokenScale: 2 },
      function* (server) {
        const chat = yield* wrapped(auto, smallTalk(30))
        yield* hi(chat)
        expect((yield* gaugeOf(hi(chat))).usedTokens / server.requests[1].tokens).toBeCloseTo(1, 2)
      },
      ContextWindowResolver.layerModel("my-deployment")
    ))

  it("is each ExecutionPlan step's, and the prompt is stored once", () =>
    onServer(
      anthropic,
      { fault: ({ index }) => (index === 1 ? 500 : undefined), reply: () => ({ reasoning: "Hm.", text: "A" }) },
      function* (first) {
        yield* Effect.promise(() =>
          onServer(openAi, { reply: () => ({ reasoning: "Hm.", text: "O" }) }, function* (second) {
            const step = (layer, model) => ({ provide: Layer.merge(layer, ContextWindowResolver.layerModel(model)) })
            const plan = ExecutionPlan.make(
              step(anthropic.model(first), "claude-sonnet-4-5"),
              step(openAi.model(second), "gpt-5")
            )
            const chat = yield* wrapped(auto)
            const turns = Effect.forEach(["1", "2", "3"], (prompt) =>
              Effect.withExecutionPlan(chat.generateText({ prompt }), plan)
            )
            const [, events] = yield* collectReports(turns)

            expect(events.map(({ after }) => after.windowTokens)).toEqual([200_000, 200_000, 272_000, 200_000])
            expect(textsIn(yield* historyOf(chat))).toEqual(["1", "A", "2", "O", "3", "A"])
            expect(outcomes(first, "ok").at(-1).reasoning).toBe(1)
          })
        )
      }
    ))
})
