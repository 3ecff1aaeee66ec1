/** The table of how jobs grow with ten times the input. */
import type { Settings } from "./settings.js"
import { allocated, figure, longestStall, table, times, timeTrials, type Trial } from "./timing.js"

export type Jobs = Record<string, (size: number) => Trial>

export const growth = async (title: string, jobs: Jobs, { only, sizes = [1000, 10_000] }: Settings): Promise<void> => {
  const [small, large] = [sizes[0]!, sizes[1] ?? 10 * sizes[0]!]
  const heads = [small, large].map((size) => `${size.toLocaleString("en")} (ms)`)
  const row = table(title, ["Job", ...heads, "Time", "Allocation", "Longest stall (ms)"])
  for (const [name, job] of Object.entries(jobs)) {
    if (!only.test(name)) continue
    const [few, many] = [job(small), job(large)]
    const [short, long] = await timeTrials([few, many], 1000)
    const memory = (await allocated(many)) / (await allocated(few))
    row(name, figure(short!), figure(long!), times(long! / short!), times(memory), figure(await longestStall(many)))
  }
}
