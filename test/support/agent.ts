/** A long tool-using agent for the loopback servers, and the checks on what they saw. */
import { inspect } from "node:util"
import { Prompt } from "@effect/ai"
import { Effect } from "effect"
import { Budget, History, Strategy } from "effect-compaction"
import { TestHistory } from "effect-compaction/testing"
import { expect } from "vitest"
import { dice, historyOf, methods, png, reads, reloaded, senders, toolkit, wrapped } from "./chats.js"

/** Runs `body` with the model of a fresh server, and checks that no request was malformed. */
export const onServer = async ({ model, start }, options, body, ...layers) => {
  const server = await start(options)
  try {
    const program = layers.reduce(
      (self, layer) => Effect.provide(self, layer),
      Effect.gen(() => body(server))
    )
    const result = await Effect.runPromise(Effect.provide(program, model(server)))
    expect(server.malformed()).toEqual([])
    return result
  } finally {
    await server.close()
  }
}

export const outcomes = (server, outcome) => server.requests.filter((request) => request.outcome === outcome)

export const SYSTEM = "You read files."
export const isSummary = ({ system }) => system !== SYSTEM

/** Reasons before each reply, and calls up to three tools at once. No two calls are for the same file. */
export const agentScript = (seed) => {
  const roll = dice(seed)
  let next = 0
  return (request) => {
    if (isSummary(request)) return "Notes on the work so far."
    const reasoning = TestHistory.text(`Thought ${request.index}.`, 20 + roll(200))
    if (request.last.role === "tool" && roll(5) === 0) return { reasoning, text: `Report ${request.index}.` }
    const calls = reads(...Array.from({ length: 1 + roll(3) }, () => next++))
    return { reasoning, text: roll(2) === 0 ? `Step ${request.index}.` : undefined, calls }
  }
}

export const tiers = Strategy.tiered(
  [
    Strategy.clearToolResults({ keepPairs: 6 }),
    Strategy.summarize({ keep: Budget.messages(4) }).pipe(
      Strategy.orElse(Strategy.slidingWindow({ keep: Budget.messages(4) }))
    )
  ],
  { target: Budget.fraction(0.4) }
).pipe(Strategy.whenOver(Budget.fraction(0.8)))

const task = (n) => {
  const image = Prompt.makePart("file", { mediaType: "image/png", data: png(280, 280) })
  const content = [Prompt.makePart("text", { text: `Task ${n}.` }), ...(n % 3 === 0 ? [image] : [])]
  return [Prompt.makeMessage("user", { content })]
}

/** Streams every other turn, and reloads every 50. `attempt` makes one turn, given the chat and the turn's effect. */
export const runAgent = Effect.fnUntraced(function* (strategy, turns, attempt = (_, turn) => turn) {
  let chat = yield* wrapped(strategy, [TestHistory.system(SYSTEM)])
  for (let turn = 0; turn < turns; turn++) {
    if (turn % 50 === 49) chat = yield* reloaded(chat, strategy)
    const prompt = (yield* historyOf(chat)).content.at(-1).role === "tool" ? [] : task(turn)
    yield* attempt(chat, senders[methods[turn % 2]](chat, { prompt, toolkit, concurrency: 3 }), prompt)
  }
  expect(History.validate(yield* historyOf(chat))).toEqual([])
  return chat
})

/** Every way in which a value might be written to a log. */
export const printed = (value) =>
  [
    String(value),
    value?.stack,
    JSON.stringify(value, (_, field) => (typeof field === "bigint" ? 0 : field)),
    inspect(value, { depth: 12, customInspect: false, maxStringLength: null })
  ].join("\n")
