import * as Effect from "effect/Effect"
import { pause } from "#compat"

const SLICE_MS = 8

/** Shared by all loops, or a run of short ones would never let go. */
let deadline = 0

/** Starts the time that work may take before it lets other fibers run. */
export const startSlice = (): void => void (deadline = Date.now() + SLICE_MS)

const rest = Effect.map(pause, startSlice)

/** Lets other fibers run if the time is up. Put it between passes over a whole history. */
export const breathe: Effect.Effect<void> = Effect.suspend(() => (Date.now() < deadline ? Effect.void : rest))

/** A `breathe` with a clock of its own, for a loop in which each round starts a slice, so that none would ever end. */
export const makeBreather = (): Effect.Effect<void> => {
  let since = Date.now()
  return Effect.suspend(() =>
    Date.now() < since + SLICE_MS ? Effect.void : Effect.map(rest, () => void (since = Date.now()))
  )
}

/** Goes on after some work, and at once if there is none, which spares an idle turn a step of the fiber runtime. */
export const afterwards = <A, E, E2, R>(
  work: Effect.Effect<void, E>,
  next: () => Effect.Effect<A, E2, R>
): Effect.Effect<A, E | E2, R> => (work === Effect.void ? next() : Effect.flatMap(work, next))

/** Calls `step` until it returns false, letting other fibers run every few milliseconds. */
export const pacedWhile = (step: () => boolean): Effect.Effect<void> =>
  Effect.suspend(() => {
    while (step()) if (Date.now() >= deadline) return Effect.flatMap(rest, () => pacedWhile(step))
    return Effect.void
  })

/** Calls `f` on each item, letting other fibers run every few milliseconds. */
export const pacedEach = <A>(items: ReadonlyArray<A>, f: (item: A, index: number) => void): Effect.Effect<void> =>
  Effect.suspend(() => {
    let index = 0
    return pacedWhile(() => index < items.length && (f(items[index]!, index++), true))
  })

/** Work that yields wherever it may be paused. */
export type Steps<A> = Generator<void, A, void>

/** Runs the steps, letting other fibers run every few milliseconds. */
export const paced = <A>(start: () => Steps<A>): Effect.Effect<A> =>
  Effect.suspend(() => {
    const steps = start()
    let last: IteratorResult<void, A>
    return Effect.map(
      pacedWhile(() => !(last = steps.next()).done),
      () => last.value as A
    )
  })

/** Runs the steps without a pause, for a caller that cannot wait. */
export const atOnce = <A>(steps: Steps<A>): A => {
  let last = steps.next()
  while (!last.done) last = steps.next()
  return last.value
}
