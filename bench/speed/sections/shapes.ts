/** Histories of unusual shapes, where a quadratic would hide. Each row runs every strategy once. */
import * as LanguageModel from "@effect/ai/LanguageModel"
import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { Compaction, History, Pin, Strategy } from "../../../src/index.js"
import { growth, type Jobs } from "../growth.js"
import { modelLayer, ROOMY, roughUsage } from "../ours.js"
import { type Line, messageOf, scriptOf, stepOf, tokensOf, quarter } from "../script.js"
import type { Settings } from "../settings.js"
import { strategiesFor } from "../strategies.js"
import type { Text } from "../text.js"

const runtime = ManagedRuntime.make(
  Layer.merge(
    modelLayer(() => "Done.", roughUsage),
    ROOMY
  )
)

/** The lines for a size, and how they become messages. */
type Shape = readonly [
  lines: (size: number) => Array<Line>,
  arrange?: (messages: Array<Prompt.Message>) => Array<Prompt.Message>
]

const shapesOf = (text: Text): Record<string, Shape> => {
  const user = (): Line => ({ role: "user", text: text(300) })
  const loop = (size: number): Array<Line> => [
    user(),
    ...Array.from({ length: size / 2 }, () => stepOf(text, 600)).flat()
  ]
  const turns = (size: number) => scriptOf(text, size)
  const partsIn = (messages: Array<Prompt.Message>, role: string) =>
    messages.flatMap((message) => (message.role === role ? (message.content as ReadonlyArray<never>) : []))
  const calls = (messages: Array<Prompt.Message>) => [
    messages[0]!,
    Prompt.makeMessage("assistant", { content: partsIn(messages, "assistant") })
  ]
  // The results come in the opposite order.
  const parallel = (messages: Array<Prompt.Message>) => [
    ...calls(messages),
    Prompt.makeMessage("tool", { content: partsIn(messages, "tool").reverse() })
  ]
  const done = () => [messageOf({ role: "reply", text: "Done." }), messageOf({ role: "user", text: "Thanks." })]
  const before = (extra: (at: number) => Prompt.Message) => (messages: Array<Prompt.Message>) =>
    messages.flatMap((message, at) => (message.role === "assistant" ? [extra(at), message] : [message]))
  const huge = (edit: (text: string) => string) => (size: number) => [
    user(),
    ...stepOf((length) => edit(text(length)), 500 * size),
    ...turns(10)
  ]
  return {
    "one tool loop": [loop],
    "parallel calls, seen": [loop, (messages) => [...parallel(messages), ...done()]],
    "parallel calls, unseen": [loop, parallel],
    "parallel calls, waiting": [loop, calls],
    pins: [turns, before((at) => Pin.message(`Rule ${at}`))],
    "system messages": [turns, before((at) => Prompt.makeMessage("system", { content: `Rule ${at}` }))],
    "user messages only": [(size) => Array.from({ length: size }, user)],
    "identical turns": [
      (size) => Array.from({ length: size }, (_, at) => ({ role: at % 2 ? "reply" : "user", text: "Go on, please." }))
    ],
    "one large result": [huge((result) => result)],
    "one long line": [huge((result) => result.replaceAll("\n", " "))]
  }
}

const everyStrategy =
  ([linesOf, arrange = (messages) => messages]: Shape): Jobs[string] =>
  (size) => {
    const lines = linesOf(size)
    const strategies = Object.values(strategiesFor(lines.reduce((sum, line) => sum + tokensOf(line, quarter), 0) / 2))
    return () => {
      const prompts = strategies.map(() => Prompt.fromMessages(arrange(lines.map(messageOf))))
      return async () => {
        for (const [at, strategy] of strategies.entries()) {
          // Some shapes cannot be made to fit, and saying so must be quick too.
          await runtime.runPromise(Effect.either(Compaction.compact(prompts[at]!, strategy)))
          await new Promise(setImmediate)
        }
        History.repair(prompts[0]!)
      }
    }
  }

/** One turn each for `size / 10` conversations of 100 messages, which open on the same message object. */
const crowd =
  (text: Text, through: "prepare" | "layer"): Jobs[string] =>
  (size) => {
    const [opening, strategy] = [messageOf({ role: "user", text: text(300) }), Strategy.auto()]
    const scripts = Array.from({ length: size / 10 }, () => scriptOf(text, 100).slice(1))
    return async () => {
      const model = await runtime.runPromise(Effect.provide(LanguageModel.LanguageModel, Compaction.layer(strategy)))
      const send = (prompt: Prompt.Prompt): Effect.Effect<unknown, unknown> =>
        through === "layer" ? model.generateText({ prompt }) : Compaction.prepare(prompt, strategy)
      const round = async (prompts: ReadonlyArray<Prompt.Prompt>): Promise<void> => {
        for (const prompt of prompts) await runtime.runPromise(send(prompt)).then(() => new Promise(setImmediate))
      }
      const prompts = scripts.map((lines) => Prompt.fromMessages([opening, ...lines.map(messageOf)]))
      await round(prompts)
      const grown = prompts.map((prompt) => Prompt.merge(prompt, "Go on."))
      return () => round(grown)
    }
  }

export const run = (settings: Settings): Promise<void> =>
  growth(
    "Unusual shapes",
    {
      ...Object.fromEntries(
        Object.entries(shapesOf(settings.text)).map(([name, shape]) => [name, everyStrategy(shape)])
      ),
      "many conversations, prepare": crowd(settings.text, "prepare"),
      "many conversations, one layer": crowd(settings.text, "layer")
    },
    { ...settings, sizes: settings.sizes ?? [500, 5000] }
  )
