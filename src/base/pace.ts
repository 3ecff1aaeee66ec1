import * as Effect from "effect/Effect"
import { pause } from "#compat"

const SLICE_MS = 8

/** Calls `step` until it returns false, letting other fibers run every few milliseconds. */
export const pacedWhile = (step: () => boolean): Effect.Effect<void> =>
  Effect.suspend(() => {
    const deadline = Date.now() + SLICE_MS
    // Reading the clock costs more than most steps do.
    for (let steps = 1; step(); steps++) {
      if (steps % 8 === 0 && Date.now() >= deadline) return Effect.andThen(pause, pacedWhile(step))
    }
    return Effect.void
  })

/** Calls `f` on each item, letting other fibers run every few milliseconds. */
export const pacedEach = <A>(items: ReadonlyArray<A>, f: (item: A, index: number) => void): Effect.Effect<void> =>
  Effect.suspend(() => {
    let index = 0
    return pacedWhile(() => index < items.length && (f(items[index]!, index++), true))
  })
