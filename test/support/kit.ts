/** Shorthands for tests that run a strategy on a `Prompt`. A token is four characters, and the window is 8,000. */
import { Prompt } from "@effect/ai"
import { Effect, Layer } from "effect"
import { Compaction, ContextUsage, Strategy } from "effect-compaction"
import { TestLayers } from "effect-compaction/testing"

export const run = (effect, ...layers) =>
  Effect.runPromise(Effect.provide(effect, Layer.mergeAll(TestLayers.all(), ...layers)))

export const compact = (prompt, strategy, ...layers) => run(Compaction.compact(prompt, strategy), ...layers)
export const prepare = (prompt, strategy, ...layers) => run(Compaction.prepare(prompt, strategy), ...layers)
export const failure = (prompt, strategy, ...layers) =>
  run(Effect.flip(Compaction.compact(prompt, strategy)), ...layers)
export const sizeOf = async (prompt, ...layers) => (await run(ContextUsage.of(prompt), ...layers)).usedTokens

export const message = (role, ...content) => Prompt.makeMessage(role, { content })
export const textPart = (text) => Prompt.makePart("text", { text })
export const providerCall = (id) =>
  Prompt.makePart("tool-call", { id, name: "search", params: {}, providerExecuted: true })
export const providerResult = (id, result) =>
  Prompt.makePart("tool-result", { id, name: "search", result, isFailure: false, providerExecuted: true })

export const partsOf = (prompt, type) =>
  prompt.content.flatMap(({ content, role }) => (role === "system" ? [] : content.filter((part) => part.type === type)))
export const resultsOf = (prompt) => partsOf(prompt, "tool-result").map(({ result }) => result)
/** One letter a message, such as `SUAT`. */
export const rolesOf = (prompt) => prompt.content.map(({ role }) => role[0].toUpperCase()).join("")

/** A custom strategy from a function on messages. */
export const editing = (edit, name = "custom") =>
  Strategy.make(name, (prompt) => Effect.sync(() => Prompt.fromMessages(edit(prompt.content))))

/** A custom strategy that notes its name in `log` whenever it runs. */
export const spy = (log, name, body = Effect.succeed) => Strategy.make(name, (prompt) => (log.push(name), body(prompt)))
