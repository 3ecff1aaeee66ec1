import * as Chat from "@effect/ai/Chat"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import { isDurationInput, type Persistence, useContext, withContext } from "#compat"
import type { ReentryError } from "../base/errors.js"
import { memo } from "../base/memo.js"
import * as Options from "../base/options.js"
import { type Strategy, strategyRule } from "../strategy/Strategy.js"
import { type CompactingChat, type Supplied, wrap } from "./chat.js"
import { captureContext } from "./services.js"
import { exclusively, heldBy, Locks } from "./locks.js"
import { type ChatOptions, checkChatOptions } from "./options.js"

type Open = Persistence["getOrCreate"]
type OpenError = ReturnType<Open> extends Effect.Effect<unknown, infer E> ? E : never

export interface ChatsOptions extends ChatOptions {
  /** How long the store keeps a chat after its last save. Default: for ever. */
  readonly timeToLive?: NonNullable<Parameters<Open>[1]>["timeToLive"]
}

/** The persisted chats of an app. */
export interface Chats<E = never, R = never> {
  /** Waits for any other use of this id, loads or creates the chat, and runs `f` on it. Do not keep the chat. */
  readonly use: <A, E2, R2>(
    id: string,
    f: (chat: CompactingChat<Chat.Persisted, E, R>) => Effect.Effect<A, E2, R2>
  ) => Effect.Effect<A, E2 | OpenError | ReentryError, R2>
}

/** By store, so that two callers of `chats` take turns too. */
const locksOf = memo((_: Persistence) => new Locks())

const open = Effect.fnUntraced(function* (strategy: Strategy<unknown, unknown>, options: ChatsOptions) {
  const persistence = yield* Chat.Persistence
  const withCaptured = yield* captureContext
  const load = (id: string) =>
    Effect.flatMap(persistence.getOrCreate(id, { timeToLive: options.timeToLive }), (chat) =>
      wrap(chat, strategy, options)
    )

  const use = (id: string, f: (chat: unknown) => Effect.Effect<unknown, unknown>) => {
    Options.check("chats.use", "id", id, Options.text)
    return locksOf(persistence).use(id, (lock) => {
      const used = useContext((current) => {
        let isOpen = true
        const run = (chat: unknown) => withContext(f(chat), heldBy(current, { lock, isWaiting: () => isOpen }))
        return Effect.ensuring(
          Effect.flatMap(withContext(load(id), withCaptured(current)), run),
          Effect.sync(() => (isOpen = false))
        )
      })
      return exclusively(lock, "chats.use", used, identity)
    })
  }
  return { use }
})

/**
 * Serves many conversations from `Chat.Persistence`. Requests for one id take turns within this process, so none
 * overwrites another's.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Compaction, Strategy } from "effect-compaction"
 *
 * const program = Effect.gen(function* () {
 *   const chats = yield* Compaction.chats(Strategy.auto())
 *   return yield* chats.use("ticket-17", (chat) => chat.generateText({ prompt: "Hello" }))
 * })
 * ```
 */
export const chats = <E, R>(
  strategy: Strategy<E, R>,
  options: ChatsOptions = {}
): Effect.Effect<Chats<E, R>, never, Chat.Persistence | Exclude<R, Supplied>> => {
  Options.check("Compaction.chats", "strategy", strategy, strategyRule)
  checkChatOptions("Compaction.chats", options, { timeToLive: Options.rule("a duration", isDurationInput) })
  return open(strategy, options) as never
}
