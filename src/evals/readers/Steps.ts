import * as Effect from "effect/Effect"
import { paced, startSlice, type Steps } from "../../base/pace.js"
import { TranscriptError } from "../TranscriptError.js"

/** The readers throw, which keeps their inner loops plain. Anything thrown but a `TranscriptError` is a defect. */
export const runSteps = <A>(start: () => Steps<A>): Effect.Effect<A, TranscriptError> =>
  Effect.flatten(
    paced(function* (): Steps<Effect.Effect<A, TranscriptError>> {
      startSlice()
      try {
        return Effect.succeed(yield* start())
      } catch (error) {
        return error instanceof TranscriptError ? Effect.fail(error) : Effect.die(error)
      }
    })
  )

/** The first thing that `f` finds in an item. */
export function* firstOf<A, B>(items: ReadonlyArray<A>, f: (item: A) => B | undefined): Steps<B | undefined> {
  for (const item of items) {
    const found = f(item)
    if (found !== undefined) return found
    yield
  }
  return undefined
}
