import * as Effect from "effect/Effect"
import { pacedWhile, startSlice } from "../../base/pace.js"
import { TranscriptError } from "../TranscriptError.js"

/** Work that yields wherever it may be paused. The readers throw, which keeps their inner loops plain. */
export type Steps<A> = Generator<void, A, void>

/** Lets other fibers run between steps. Anything thrown but a `TranscriptError` is a defect. */
export const runSteps = <A>(start: () => Steps<A>): Effect.Effect<A, TranscriptError> =>
  Effect.suspend(() => {
    startSlice()
    const steps = start()
    let outcome: Effect.Effect<A, TranscriptError> | undefined
    const step = (): boolean => {
      try {
        const next = steps.next()
        if (next.done) outcome = Effect.succeed(next.value)
      } catch (error) {
        outcome = error instanceof TranscriptError ? Effect.fail(error) : Effect.die(error)
      }
      return outcome === undefined
    }
    return Effect.flatMap(pacedWhile(step), () => outcome!)
  })

/** The first thing that `f` finds in an item. */
export function* firstOf<A, B>(items: ReadonlyArray<A>, f: (item: A) => B | undefined): Steps<B | undefined> {
  for (const item of items) {
    const found = f(item)
    if (found !== undefined) return found
    yield
  }
  return undefined
}
