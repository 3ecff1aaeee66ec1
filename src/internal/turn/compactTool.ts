/** The tool with which a model asks for a compaction of its own conversation. */
import * as Tool from "@effect/ai/Tool"
import * as Toolkit from "@effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { type Handlers, reference, toolParameters } from "#compat"
import { type Messages, partsOf, textOfPart } from "../history/parts.js"
import type { Meter } from "../measure/Meter.js"
import { none } from "../strategy/none.js"
import { isWorthCompacting } from "./compactNow.js"
import type { Turn } from "./turnTypes.js"

const NAME = "compact_context"

const ACCEPTED = "Accepted. A compaction of the earlier messages will run once this step is complete."
const TOO_LITTLE = "Declined: there is too little to gain yet. Nothing was removed. Carry on."
const UNAVAILABLE = "Declined: this conversation cannot be compacted. Nothing was removed. Carry on."

/** Gives the tool's result. It is set only around that tool's handler, so a sub-agent never inherits its parent's. */
const Answer = reference<(focus: string) => Effect.Effect<string>>(
  "effect-compaction/CompactTool",
  () => () => Effect.succeed(UNAVAILABLE)
)

/**
 * The tool `compact_context({ focus })`, with which a model asks for a compaction once its step is complete.
 * `Compaction.layerToolkit` provides its handler.
 *
 * @example
 * ```ts
 * import { Tool, Toolkit } from "@effect/ai"
 * import { Compaction } from "effect-compaction"
 *
 * const tools = Toolkit.merge(Toolkit.make(Tool.make("clock")), Compaction.toolkit)
 * ```
 */
export const toolkit = Toolkit.make(
  Tool.make(NAME, {
    description:
      "Shorten the earlier part of this conversation to make room. Call it when you have finished a subtask and no " +
      "longer need its details. In focus, say what the remaining work needs: decisions, names, paths, open questions.",
    parameters: toolParameters({ focus: Schema.String }),
    success: Schema.String
  })
)

/**
 * The handler of `Compaction.toolkit`. It acts on the wrapped chat, or the conversation of `Compaction.layer`, whose
 * model made the call.
 *
 * @example
 * ```ts
 * import { Chat } from "@effect/ai"
 * import { Effect } from "effect"
 * import { Compaction, Strategy } from "effect-compaction"
 *
 * const program = Effect.gen(function* () {
 *   const chat = yield* Effect.flatMap(Chat.empty, Compaction.chat(Strategy.auto()))
 *   return yield* chat.generateText({ prompt: "Hello", toolkit: Compaction.toolkit })
 * }).pipe(Effect.provide(Compaction.layerToolkit))
 * ```
 */
export const layerToolkit: Layer.Layer<Tool.HandlersFor<typeof toolkit.tools>> = toolkit.toLayer({
  [NAME]: ({ focus }) => Effect.flatMap(Answer, (answer) => answer(focus))
})

/** What the newest step asked to keep, if it has a call of the tool that was accepted. */
export const acceptedIn = (messages: Messages): { readonly focus: string } | undefined => {
  const at = messages.findLastIndex(({ role }) => role === "assistant")
  const parts = at < 0 ? [] : messages.slice(at).flatMap(partsOf)
  const accepted = new Set(
    parts.flatMap((part) =>
      part.type === "tool-result" && part.name === NAME && textOfPart(part).includes(ACCEPTED) ? part.id : []
    )
  )
  if (accepted.size === 0) return undefined
  const focuses = parts.flatMap((part) =>
    part.type === "tool-call" && accepted.has(part.id) ? ((part.params as { focus?: string } | null)?.focus ?? []) : []
  )
  return { focus: focuses.join("\n") }
}

/** Lets the tool reach this turn, whose request holds `messages`. Of two wrappers of one request, the outer answers. */
export const answeringCompactTool = (handlers: Handlers, turn: Turn, meter: Meter, messages: Messages): Handlers => {
  const { queueCompaction } = turn.session
  if (!(NAME in handlers.tools)) return handlers
  const answer = Effect.fnUntraced(function* (focus: string) {
    if (queueCompaction === undefined || turn.strategy === none) return UNAVAILABLE
    const wasJustDone = acceptedIn(messages) !== undefined
    if (wasJustDone || !(yield* isWorthCompacting(meter, messages))) return TOO_LITTLE
    queueCompaction(focus)
    return ACCEPTED
  })
  return {
    tools: handlers.tools,
    handle: (name, ...rest) => {
      const handled = handlers.handle(name, ...rest)
      return name === NAME ? Effect.provideService(handled, Answer, answer) : handled
    }
  }
}
