import { Effect } from "effect"
import { vi } from "vitest"
import { startSlice } from "../../src/base/pace.js"

/** How often the event loop turns during some work, on a clock that gains a millisecond whenever it is read. */
export const turnsDuring = async <A, E>(work: Effect.Effect<A, E>): Promise<number> => {
  let [now, turns] = [Date.now(), 0]
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now++)
  const tick = () => (turns++, (ticker = setImmediate(tick)))
  let ticker = setImmediate(tick)
  try {
    startSlice()
    await Effect.runPromise(work)
  } finally {
    clearImmediate(ticker)
    clock.mockRestore()
    // The slice would otherwise end far in the future, and later work would not yield.
    startSlice()
  }
  return turns
}
