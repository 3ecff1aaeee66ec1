/** Shorthands for tests that drive a wrapped chat or model. */
import { Chat, Tool, Toolkit } from "@effect/ai"
import { Effect, Layer, Ref, Schema, Stream } from "effect"
import { Compaction, Strategy, Summarizer } from "effect-compaction"
import { TestHistory } from "effect-compaction/testing"
import { toolParameters } from "#test-compat"

export const play = (body, ...layers) =>
  Effect.runPromise(Effect.provide(Effect.gen(body), Layer.mergeAll(Layer.empty, ...layers)))

export const wrapped = (strategy, prompt = [], options = undefined) =>
  Effect.flatMap(Chat.fromPrompt(prompt), Compaction.chat(strategy, options))

/** The chat as another process would have it. */
export const reloaded = (chat, strategy, options = undefined) =>
  chat.exportJson.pipe(Effect.flatMap(Chat.fromJson), Effect.flatMap(Compaction.chat(strategy, options)))

export const historyOf = (chat) => Ref.get(chat.history)

/** Both give the response's parts, from a chat or from the `LanguageModel` module. */
export const senders = {
  generateText: (chat, options) => Effect.map(chat.generateText(options), ({ content }) => content),
  streamText: (chat, options) => Effect.map(Stream.runCollect(chat.streamText(options)), (parts) => [...parts])
}
export const methods = Object.keys(senders)

export const partsIn = ({ content }, type, role = undefined) =>
  content
    .filter((message) => message.role !== "system" && (role ?? message.role) === message.role)
    .flatMap((message) => message.content.filter((part) => part.type === type))
export const textsIn = (prompt, role = undefined) => partsIn(prompt, "text", role).map(({ text }) => text)
export const rolesIn = ({ content }) => content.map(({ role }) => role[0].toUpperCase()).join("")

export const readTool = Tool.make("read", {
  parameters: toolParameters({ n: Schema.Number }),
  success: Schema.String,
  failure: Schema.Unknown
})
export const toolkit = Toolkit.make(readTool)
export const reads = (...numbers) => numbers.map((n) => ({ name: "read", params: { n } }))
export const fileText = (n, chars = 1200) => TestHistory.text(`File ${n}.`, chars)

/** Handlers for `toolkit` that note each run. */
export const reader = (handle = (n) => Effect.succeed(fileText(n))) => {
  const runs = []
  return { runs, layer: toolkit.toLayer({ read: ({ n }) => Effect.suspend(() => (runs.push(n), handle(n))) }) }
}

/** Finished turns of about `chars` characters a message. */
export const smallTalk = (turns, chars = 400, topic = "") =>
  TestHistory.prompt(
    ...Array.from({ length: turns }, (_, n) => [
      TestHistory.user(TestHistory.text(`${topic}Question ${n}.`, chars)),
      TestHistory.assistant(TestHistory.text(`${topic}Answer ${n}.`, chars))
    ])
  )

/** Whole numbers below a bound, the same for the same seed. */
export const dice = (seed) => {
  let state = Math.imul(seed + 1, 0x9e3779b1)
  return (bound) => Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * bound)
}

/** The header of a PNG, which is all that anyone reads of it, padded to `bytes`. */
export const png = (width, height, bytes = 64) => {
  const data = Buffer.alloc(bytes)
  data.write("\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "latin1")
  data.writeUInt32BE(width, 16)
  data.writeUInt32BE(height, 20)
  return new Uint8Array(data)
}

/** `auto` with no requests of its own, for tests that count a model's requests. */
export const quietAuto = Strategy.provide(Strategy.auto(), Summarizer.layerExtractive)
