/** Keeps operations on one conversation from overlapping, and from waiting for themselves. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { makeLock, reference, yieldToEventLoop } from "#compat"
import { ReentryError } from "../base/errors.js"

export type Lock = ReturnType<typeof makeLock>

/** An operation that holds a lock, as the effects that it runs see it. */
export interface Holder {
  readonly lock: Lock
  /** Whether it is waiting for one of those effects, such as a tool handler. */
  readonly isWaiting: () => boolean
}

const Holders = reference<ReadonlyArray<Holder>>("effect-compaction/Holders", () => [])

/** The context for the effects that `holder` runs. */
export const heldBy = (context: Context.Context<never>, holder: Holder): Context.Context<never> =>
  Context.add(context, Holders, [...Context.get(context, Holders).filter((each) => each.isWaiting()), holder])

/** The operation that holds the lock and is waiting for the caller. One that only forked the caller is not. */
export const waitingHolder = (lock: Lock): Effect.Effect<Holder | undefined> =>
  Effect.flatMap(Holders, (holders) => {
    const find = () => holders.find((holder) => holder.lock === lock && holder.isWaiting())
    return find() === undefined ? Effect.succeed(undefined) : Effect.map(yieldToEventLoop, find)
  })

/** Runs `self` under the lock, or fails with what `onReentry` makes of the error. */
export const exclusively = <A, E, R, E2>(
  lock: Lock,
  operation: string,
  self: Effect.Effect<A, E, R>,
  onReentry: (error: ReentryError) => E2
): Effect.Effect<A, E | E2, R> =>
  Effect.flatMap(waitingHolder(lock), (holder): Effect.Effect<A, E | E2, R> =>
    holder === undefined ? lock.withPermits(1)(self) : Effect.fail(onReentry(new ReentryError({ operation })))
  )

/** A lock for each key, kept only while someone holds it or waits for it. */
export class Locks {
  private readonly entries = new Map<string, { readonly lock: Lock; users: number }>()

  use<A, E, R>(key: string, f: (lock: Lock) => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    const join = Effect.sync(() => {
      const entry = this.entries.getOrInsertComputed(key, () => ({ lock: makeLock(), users: 0 }))
      entry.users++
      return entry
    })
    return Effect.acquireUseRelease(
      join,
      ({ lock }) => f(lock),
      (entry) => Effect.sync(() => void (--entry.users === 0 && this.entries.delete(key)))
    )
  }
}
