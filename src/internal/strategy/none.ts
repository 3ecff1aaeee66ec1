import * as Effect from "effect/Effect"
import { make } from "./make.js"
import type { Strategy } from "./Strategy.js"

/**
 * Never edits. Use it to get a gauge, warnings, lossless storage or a provider's own compaction from a wrapped chat.
 *
 * @example
 * ```ts
 * import { Chat } from "@effect/ai"
 * import { Effect } from "effect"
 * import { Compaction, Strategy } from "effect-compaction"
 *
 * const chat = Effect.flatMap(Chat.empty, Compaction.chat(Strategy.none))
 * ```
 */
export const none: Strategy = make("none", (prompt) => Effect.succeed(prompt))
