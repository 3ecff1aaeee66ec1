/** The table of one job: ours and each peer's time at each size, with each counter. */
import { type Count, COUNTERS, type Line, scriptOf } from "./script.js"
import type { Settings } from "./settings.js"
import { figure, sideBySide, table, times } from "./timing.js"

export interface Entrant {
  readonly name: string
  /** Gives a function that takes one sample, in milliseconds. */
  readonly sampler: (lines: ReadonlyArray<Line>, count: Count) => () => Promise<number>
  /** The largest size at which it takes under a minute. */
  readonly upTo?: number
  /** Shown for reference, since it does less than the job. */
  readonly aside?: boolean
}

export const versus = async (
  title: string,
  unit: "ms" | "µs",
  entrants: readonly [ours: Entrant, ...peers: Array<Entrant>],
  { only, sizes = [100, 1000, 10_000, 100_000], text }: Settings
): Promise<void> => {
  const row = table(`${title} (${unit})`, ["Counter", "Messages", ...entrants.map(({ name }) => name), "Lead"])
  for (const [counter, count] of Object.entries(COUNTERS)) {
    if (!only.test(`${title} ${counter}`)) continue
    for (const size of sizes) {
      const lines = scriptOf(text, size)
      const running = entrants.filter(({ upTo = Infinity }) => size <= upTo)
      const medians = await sideBySide(running.map(({ sampler }) => sampler(lines, count)))
      const rivals = medians.filter((_, at) => at > 0 && !running[at]!.aside)
      const cells = entrants.map((entrant) => medians[running.indexOf(entrant)])
      row(
        counter,
        size,
        ...cells.map((ms) => (ms === undefined ? "skipped" : figure(unit === "ms" ? ms : ms * 1000))),
        rivals.length === 0 ? "" : times(Math.min(...rivals) / medians[0]!)
      )
    }
  }
}
