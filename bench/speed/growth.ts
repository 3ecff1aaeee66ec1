/** The table of how jobs grow with ten times the input. */
import type { Settings } from "./settings.js"
import { allocated, figure, longestStall, table, times, timeTrials, type Trial } from "./timing.js"

export type Jobs = Record<string, (size: number) => Trial>

/**
 * Small inputs that add up to the large one. One small input stays in the processor's cache and is done before a
 * collection is due, and these share neither advantage, so against them only the algorithm's growth shows.
 */
const inARow = (job: Jobs[string], size: number, count: number): Trial => {
  const trials = Array.from({ length: count }, () => job(size))
  return async () => {
    const works: Array<() => unknown> = []
    for (const trial of trials) works.push(await trial())
    return async () => {
      for (const work of works) await work()
    }
  }
}

export const growth = async (title: string, jobs: Jobs, { only, sizes = [1000, 10_000] }: Settings): Promise<void> => {
  const [small, large] = [sizes[0]!, sizes[1] ?? 10 * sizes[0]!]
  const heads = [small, large].map((size) => `${size.toLocaleString("en")} (ms)`)
  const row = table(title, ["Job", ...heads, "Time", "Time, ten in a row", "Allocation", "Longest stall (ms)"])
  for (const [name, job] of Object.entries(jobs)) {
    if (!only.test(name)) continue
    const [few, many] = [job(small), job(large)]
    const [short, long, ten] = await timeTrials([few, many, inARow(job, small, large / small)], 1500)
    const memory = (await allocated(many)) / (await allocated(few))
    row(
      name,
      figure(short!),
      figure(long!),
      times(long! / short!),
      times((long! / ten!) * (large / small)),
      times(memory),
      figure(await longestStall(many))
    )
  }
}
