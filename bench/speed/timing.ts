/** Clocks, memory gauges and tables. */
import { GCProfiler, getHeapStatistics } from "node:v8"

export const collect = (globalThis as unknown as { gc: (options?: { type: "minor" }) => void }).gc

export const median = (values: ReadonlyArray<number>): number => values.toSorted((a, b) => a - b)[values.length >> 1]!

/** Builds fresh input, which is not timed, and returns the work to time. */
export type Trial = () => (() => unknown) | Promise<() => unknown>

/** Moves the input out of the young generation, where the history of a running conversation would not be. */
export const settle = (): void => {
  collect({ type: "minor" })
  collect({ type: "minor" })
}

export const once = async (trial: Trial): Promise<number> => {
  const work = await trial()
  settle()
  const start = performance.now()
  await work()
  return performance.now() - start
}

/** Samples each in turn for about `ms` in all, and gives each one's median. The first third only warms up. */
export const sideBySide = async (samplers: ReadonlyArray<() => Promise<number>>, ms = 2000): Promise<Array<number>> => {
  const samples = samplers.map((): Array<number> => [])
  const spent = samplers.map(() => 0)
  const share = ms / samplers.length
  const isDone = (at: number): boolean => spent[at]! > (samples[at]!.length < 5 ? 10 * share : share)
  while (!samplers.every((_, at) => isDone(at))) {
    for (const [at, sample] of samplers.entries()) {
      if (isDone(at)) continue
      const start = performance.now()
      samples[at]!.push(await sample())
      spent[at]! += performance.now() - start
    }
  }
  return samples.map((all) => median(all.slice(Math.floor(all.length / 3))))
}

export const timeTrials = (trials: ReadonlyArray<Trial>, ms?: number): Promise<Array<number>> =>
  sideBySide(
    trials.map((trial) => () => once(trial)),
    ms
  )

/** The bytes that the work allocates, collected or not, which bounds its peak. */
export const allocated = async (trial: Trial): Promise<number> => {
  const work = await trial()
  settle()
  const profiler = new GCProfiler()
  profiler.start()
  const before = getHeapStatistics().used_heap_size
  await work()
  const grown = getHeapStatistics().used_heap_size - before
  return profiler
    .stop()
    .statistics.reduce(
      (sum, gc) => sum + gc.beforeGC.heapStatistics.usedHeapSize - gc.afterGC.heapStatistics.usedHeapSize,
      grown
    )
}

/** The longest that the event loop waits during the work, in milliseconds: the median of three runs. */
export const longestStall = async (trial: Trial): Promise<number> => {
  const stalls: Array<number> = []
  while (stalls.length < 3) {
    const work = await trial()
    settle()
    let [last, longest] = [performance.now(), 0]
    const note = (): void => {
      longest = Math.max(longest, performance.now() - last)
      last = performance.now()
    }
    const tick = (): void => {
      note()
      ticker = setImmediate(tick)
    }
    let ticker = setImmediate(tick)
    await work()
    note()
    clearImmediate(ticker)
    stalls.push(longest)
  }
  return median(stalls)
}

export const figure = (value: number): string =>
  Number(value.toPrecision(value < 100 ? 2 : 3)).toLocaleString("en", { maximumFractionDigits: 6 })

export const times = (ratio: number): string => `${Number(ratio.toPrecision(3)).toLocaleString("en")}×`

/** Prints the head of a Markdown table, and returns the function that prints a row. */
export const table = (title: string, columns: ReadonlyArray<string>) => {
  const row = (...cells: ReadonlyArray<string | number>): void =>
    console.log(`| ${cells.map((cell) => (typeof cell === "number" ? cell.toLocaleString("en") : cell)).join(" | ")} |`)
  console.log(`\n${title}\n`)
  row(...columns)
  row(...columns.map(() => "---"))
  return row
}
