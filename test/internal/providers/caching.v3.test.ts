import { LanguageModel } from "@effect/ai"
import { AnthropicLanguageModel } from "@effect/ai-anthropic"
import { Effect, Layer } from "effect"
import { Budget, Compaction, Events, History, Pin, Strategy, Summarizer } from "effect-compaction"
import { AnthropicCompaction } from "effect-compaction/anthropic"
import { TestHistory as H } from "effect-compaction/testing"
import { describe, expect, it } from "vitest"
import { concatPrompts, major } from "#test-compat"
import { anthropicClient, anthropicModel } from "../../servers/clients.js"
import { onServer } from "../../support/agent.js"
import { billed, playable, predicted } from "../../support/bill.js"
import { fileText, methods, reader, reads, senders, toolkit, wrapped } from "../../support/chats.js"
import { HUGE } from "../../support/native.js"
import { anthropic } from "../../support/providers.v3.js"

/** Over the least that the server caches. */
const long = (label) => H.text(label, 5000)
const system = H.system(long("System."))

const blocksOf = ({ body }) => [
  ...(body.tools ?? []),
  ...(body.system ?? []),
  ...body.messages.flatMap(({ content, role }) => content.map((block) => ({ role, ...block })))
]
const marksIn = (request) =>
  blocksOf(request).flatMap(({ cache_control, text, type }) => (cache_control ? (text?.split(".")[0] ?? type) : []))
const bytesOf = (request) => blocksOf(request).map((block) => JSON.stringify({ ...block, cache_control: undefined }))
const cachedBy = ({ usage }) => usage.cacheRead + usage.cacheWrite

/** Each request repeats the one before, and reads all that it cached. */
const expectSteady = (requests) => {
  expect(requests.length).toBeGreaterThan(1)
  requests.slice(1).forEach((request, at) => {
    const before = bytesOf(requests[at])
    expect(bytesOf(request).slice(0, before.length)).toEqual(before)
    expect([request.usage.cacheRead, cachedBy(request)]).toEqual([requests[at].usage.input, request.usage.input])
  })
}

const layered = (strategy, options = {}) => Effect.provide(Compaction.layer(strategy, options))

/** The caller keeps the history. `keep` gives what to keep, and `ask` what to send of that. */
const byHand = (send, model, history, keep = Effect.succeed, ask = (prompt) => prompt) =>
  Effect.fnUntraced(function* (input) {
    const prompt = yield* keep(H.prompt(history.content, input))
    history = History.append(prompt, yield* send(model, { prompt: ask(prompt), toolkit }), { toolkit })
  })

const viaChat = (send, strategy, history, options = {}) =>
  Effect.map(wrapped(strategy, history, options), (chat) => (prompt) => send(chat, { prompt, toolkit }))

/** Each opens a conversation, and gives the function that adds messages and gets a reply. */
const ways = {
  chat: viaChat,
  layer: (send, strategy, history, options) =>
    Effect.map(layered(strategy, options)(LanguageModel.LanguageModel), (model) => byHand(send, model, history)),
  "chat over layer": Effect.fnUntraced(function* (send, strategy, history, options) {
    const model = yield* layered(strategy, options)(LanguageModel.LanguageModel)
    const say = yield* viaChat(send, strategy, history, options)
    return (input) => Effect.provideService(say(input), LanguageModel.LanguageModel, model)
  }),
  prepare: (send, strategy, history, options) =>
    Effect.succeed(byHand(send, LanguageModel, history, Compaction.prepare(strategy), History.toRequest(options)))
}

const models = {
  layer: anthropicModel,
  model: (server) => Layer.provide(AnthropicLanguageModel.model("claude-sonnet-4-5"), anthropicClient(server))
}

const always = Strategy.whenOver(Budget.messages(1))
const thinkAndRead = ({ index }) => ({ reasoning: `Thought ${index}.`, calls: reads(index) })
const steps = (say, count) => Effect.forEach(Array(count).keys(), (n) => say(n === 0 ? [H.user("Go.")] : []))
const marked = (message, namespace = "anthropic") => ({
  ...message,
  options: { [namespace]: { cacheControl: { type: "ephemeral" } } }
})

/** Runs `body` with the server's requests and the function that takes a turn. */
const talk = ({ history = [system], method = "generateText", way = "chat", ...given }, body) =>
  onServer(
    { ...anthropic, model: given.model ?? anthropicModel },
    { reply: given.reply ?? thinkAndRead, now: given.now },
    function* ({ requests }) {
      const say = yield* ways[way](senders[method], given.strategy ?? Strategy.auto(), H.prompt(history), given.options)
      yield* body(requests, say)
    },
    reader().layer,
    Summarizer.layer(() => Effect.succeed("Notes."))
  )

describe.each(Object.keys(ways))("through %s", (way) => {
  it.each(methods.flatMap((method) => Object.keys(models).map((name) => [method, name])))(
    "%s on AnthropicLanguageModel.%s is cached from the first request, signed thinking included",
    (method, name) =>
      talk({ way, method, model: models[name] }, function* (requests, say) {
        yield* steps(say, 4)
        expect([marksIn(requests[0]), cachedBy(requests[0])]).toEqual([["System", "Go"], requests[0].tokens])
        expect(requests.at(-1).reasoning).toBe(3)
        expectSteady(requests)
      })
  )

  it("cache: false sets no mark", () =>
    talk({ way, options: { cache: false } }, function* (requests, say) {
      yield* steps(say, 2)
      expect(requests.map(marksIn)).toEqual([[], []])
    }))

  it("a caller who marks each prompt sends the newest of those marks", () =>
    talk({ way, reply: () => "ok" }, function* (requests, say) {
      for (let turn = 0; turn < 8; turn++) yield* say([marked(H.user(`Turn ${turn}.`))])
      expect(marksIn(requests.at(-1))).toEqual(["System", "Turn 5", "Turn 6", "Turn 7"])
      expectSteady(requests)
    }))

  it("only a compaction changes the prefix, and it leaves the system prompt cached", () =>
    talk({ way, strategy: Strategy.auto({ budget: Budget.tokens(9000) }) }, function* (requests, say) {
      const stretches = [[]]
      for (let step = 0; step < 22; step++) {
        const [, events] = yield* Events.collect(say(step === 0 ? [H.user("Go.")] : []))
        if (events.some(({ _tag }) => _tag === "Compaction")) stretches.push([])
        stretches.at(-1).push(requests.at(-1))
      }
      expect(stretches.length).toBeGreaterThan(1)
      for (const stretch of stretches) if (stretch.length > 1) expectSteady(stretch)
      for (const [first] of stretches.slice(1)) expect(first.usage.cacheRead).toBeGreaterThan(1500)
    }))
})

it.each([
  [undefined, false],
  [{ ttl: "1h" }, true]
])("under cache: %o, whether ten idle minutes leave the cache is %s", (cache, isKept) => {
  let now = 0
  return talk({ options: { cache }, now: () => (now += 600_000) }, function* (requests, say) {
    yield* steps(say, 2)
    expect(requests[1].usage.cacheRead).toBe(isKept ? requests[0].tokens : 0)
  })
})

it("a caller's mark for another client does not take the place of Anthropic's", () =>
  talk({ reply: () => "ok" }, function* (requests, say) {
    for (let turn = 0; turn < 6; turn++) yield* say([marked(H.user(`Turn ${turn}.`), "openrouter")])
    expectSteady(requests)
  }))

describe("steps of 17 to 24 blocks", () => {
  const reply = ({ index }) => ({
    reasoning: "Hm.",
    text: index % 2 === 1 ? "Reading." : undefined,
    calls: reads(...Array(8 + Math.floor(index / 2)).keys())
  })

  it("are cached beside a pin and a caller's mark", () =>
    talk({ reply, history: [system, Pin.message("Pin."), marked(H.user("Document."))] }, function* (requests, say) {
      yield* steps(say, 9)
      expectSteady(requests)
    }))

  it("are cached under warnings", () =>
    talk({ reply, options: { warnings: { maxIterations: 100, warningThreshold: 0.001 } } }, function* (requests, say) {
      yield* steps(say, 9)
      expect(cachedBy(requests.at(-1))).toBeLessThan(requests.at(-1).tokens)
      expect(requests.slice(1).map(({ usage }) => usage.cacheRead)).toEqual(requests.slice(0, -1).map(cachedBy))
    }))
})

it("clearing a result on every request leaves what is before it cached", () => {
  const reply = ({ index }) => ({ text: fileText(index), calls: reads(index) })
  return talk(
    { reply, strategy: always(Strategy.clearToolResults({ keepPairs: 2, minClearTokens: 0 })) },
    function* (requests, say) {
      yield* steps(say, 30)
      const { cacheRead, input } = requests.at(-1).usage
      expect(cacheRead).toBeLessThan(cachedBy(requests.at(-2)))
      expect(cacheRead / input).toBeGreaterThan(0.8)
    }
  )
})

it("a window leaves the opening request cached", () =>
  talk(
    { history: [], strategy: always(Strategy.slidingWindow({ keep: Budget.messages(4) })) },
    function* (requests, say) {
      yield* say([H.user(long("Document."))])
      for (let step = 0; step < 6; step++) yield* say([])
      expect(requests.at(-1).usage.cacheRead).toBe(requests[0].tokens)
    }
  ))

describe.each([
  ["at a threshold", { threshold: 50_000 }, Strategy.none],
  ["on demand", { mode: "onDemand" }, Strategy.whenOver(AnthropicCompaction.onDemand(), Budget.tokens(50_000))]
])("native compaction %s", (_, options, strategy) => {
  const model = (server) => anthropicModel(server, { transformClient: AnthropicCompaction.transformClient(options) })
  const history = [system, Pin.message("Pin."), H.user(HUGE), H.assistant("Noted.")]

  it.each(methods)("%s is cached after the block, with a pin and signed thinking", (method) =>
    talk({ history, method, model, strategy }, function* (requests, say) {
      yield* steps(say, 5)
      const after = requests.filter((request) => blocksOf(request).some(({ type }) => type === "compaction"))
      expect(after.length).toBeGreaterThanOrEqual(4)
      expect(after.at(-1).reasoning).toBeGreaterThanOrEqual(3)
      // The pin joins the first of these after its last mark.
      expect(after[1].usage.cacheRead).toBe(cachedBy(after[0]))
      expectSteady(after.slice(1))
    })
  )
})

// `billed` knows the shape of Effect 3's requests only.
it.runIf(major === 3)(
  "bills a generated run as its replay predicts, and a fraction of what it costs with no marks",
  async () => {
    const run = playable(concatPrompts(H.prompt(H.system(H.text("System.", 20_000))), H.toolLoop(50, 1200)))
    const strategy = Strategy.auto({ budget: Budget.tokens(22_000) })
    const [bill, uncached] = await Effect.runPromise(
      Effect.all([billed(run, strategy), billed(run, strategy, { cache: false })])
    )
    const replay = await Effect.runPromise(predicted(run, strategy, bill.toolTokens))
    expect(bill.uncached).toBe(uncached.cost)
    expect([replay.rewrites > 0, bill.refused]).toEqual([true, 0])
    expect(Math.abs(bill.cost / replay.cost - 1)).toBeLessThan(0.05)
    expect(bill.cost / uncached.cost).toBeLessThan(0.2)
  }
)
