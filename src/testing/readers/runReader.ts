import * as Effect from "effect/Effect"
import { runYielding, type Work } from "../../internal/base/yielding.js"
import { TranscriptError } from "../TranscriptError.js"

/** The readers throw, which keeps their inner loops plain. Anything thrown but a `TranscriptError` is a defect. */
export const runReader = <A>(start: () => Work<A>): Effect.Effect<A, TranscriptError> =>
  Effect.flatten(
    runYielding(function* (): Work<Effect.Effect<A, TranscriptError>> {
      try {
        return Effect.succeed(yield* start())
      } catch (error) {
        return error instanceof TranscriptError ? Effect.fail(error) : Effect.die(error)
      }
    })
  )

/** The first thing that `f` finds in an item. */
export function* firstOf<A, B>(items: ReadonlyArray<A>, f: (item: A) => B | undefined): Work<B | undefined> {
  for (const item of items) {
    const found = f(item)
    if (found !== undefined) return found
    yield
  }
  return undefined
}

export function* some<A>(items: ReadonlyArray<A>, test: (item: A) => boolean): Work<boolean> {
  return (yield* firstOf(items, (item) => test(item) || undefined)) ?? false
}
